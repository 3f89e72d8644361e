"""Opening the source that params name."""

import os
from pathlib import Path

from boxcap.data.coco import Coco, CocoMini
from boxcap.data.coco_files import CocoFiles
from boxcap.data.flickr8k import Flickr8k
from boxcap.data.own import OwnData
from boxcap.data.scenes import Scenes
from boxcap.data.settings import (
    CocoSettings,
    DataSettings,
    FilesSettings,
    Flickr8kSettings,
    ScenesSettings,
)
from boxcap.data.source import Source


def open_source(settings: DataSettings, folder: Path, home: Path) -> Source:
    """`folder` holds `download`'s outputs. `home` holds downloads and anchors relative paths."""
    if isinstance(settings, ScenesSettings):
        return Scenes(settings, folder)
    if isinstance(settings, FilesSettings):
        return OwnData(settings, home)
    if isinstance(settings, Flickr8kSettings):
        return Flickr8k(settings, home)
    copy = os.environ.get("COCO_DIR")
    files = CocoFiles(home / "downloads", home / Path(copy).expanduser() if copy else None)
    if isinstance(settings, CocoSettings):
        return Coco(settings, files)
    return CocoMini(settings, files, Path("workflow/presets/coco-mini.csv"))
