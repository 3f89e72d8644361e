"""Refusing a run in which DVC would delete something of the user's."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from boxcap.data.settings import FilesSettings, data_settings
from boxcap.errors import BoxcapError, first_few
from boxcap.files import files_in, home
from boxcap.pipeline.params import Params
from boxcap.pipeline.plans import weight_folders

# Each has a folder for each experiment's name.
OUTPUTS = ["plans", "manifests", "tokens", "boxes", "features", "words", "models", "curves"]
OUTPUTS += ["captions", "scores", "reports", "results"]
MANIFEST_FILES = re.compile(r"(images|train|val|test)\.json|scenes/\d+\.png")
_STORE = re.compile(r"(index|layout)\.json|(\d{5}|[0-9a-f]{16})\.npy")


def _sources(params: Params) -> Iterator[tuple[str, Path]]:
    for name in ("COCO_DIR", "FLICKR8K_DIR"):
        if copy := os.environ.get(name):
            yield name, Path(copy).expanduser()
    if isinstance(data := data_settings(params.data), FilesSettings):
        yield from (("the data", Path(path)) for path in data.paths())
    yield from (("a row's captions", Path(row.captions)) for row in params.outside.values())
    yield from (("the weights", Path(path)) for path in weight_folders(params.model_dump()))


def check_outputs(params: Params) -> None:
    outputs = [Path(".work"), *(Path(top, params.name) for top in OUTPUTS)]
    for what, path in _sources(params):
        source = (home() / path).resolve()
        if inside := [out for out in outputs if source.is_relative_to((home() / out).resolve())]:
            raise BoxcapError(
                f"{what} ({path}) must not lie inside {inside[0]}/, which is an output of the "
                "pipeline. Move it out, for example to data/."
            )
    whole = {Path("manifests", params.name): MANIFEST_FILES, Path("boxes", params.name): _STORE}
    whole |= {Path("features", params.name, name): _STORE for name in params.features}
    for folder, ours in whole.items():
        names = (name for name in files_in(folder) if Path(name).name != ".DS_Store")
        if foreign := [name for name in names if not ours.fullmatch(name)]:
            raise BoxcapError(
                f"{folder}/ is an output, which DVC deletes whole, and it holds what boxcap did "
                f"not write: {first_few(foreign)}. Move that out, for example to data/."
            )
