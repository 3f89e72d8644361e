"""COCO's files wherever they lie: in a user's copy or in downloads, zipped or not."""

import threading
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from boxcap.data.fetch import fetch_archive
from boxcap.data.settings import Archive
from boxcap.errors import BoxcapError, first_few

_SUBFOLDERS = ("", "images", "zips", "annotations")


class CocoFiles:
    def __init__(self, downloads: Path, copy: Path | None) -> None:
        if copy and not copy.is_dir():
            raise BoxcapError(f"COCO_DIR is {copy}, which is not a folder.")
        self.downloads, self.copy = downloads, copy
        places = [copy / name for name in _SUBFOLDERS] if copy else []
        self._folders = [*filter(Path.is_dir, places), downloads]
        self._zips: dict[Path, zipfile.ZipFile] = {}
        self._opening = threading.Lock()

    def _open(self, path: Path) -> zipfile.ZipFile:
        with self._opening:
            if path not in self._zips:
                try:
                    self._zips[path] = zipfile.ZipFile(path)
                except zipfile.BadZipFile as error:
                    raise BoxcapError(
                        f"{path} is damaged ({error}). Replace or delete it."
                    ) from None
            return self._zips[path]

    def find(self, member: str, zip_name: str) -> Path | zipfile.ZipFile | None:
        """`member` is a path as its official zip spells it."""
        for folder in self._folders:
            for name in (member, PurePosixPath(member).name):
                if (folder / name).is_file():
                    return folder / name
            if (folder / zip_name).is_file():
                archive = self._open(folder / zip_name)
                if member in archive.NameToInfo:
                    return archive
        return None

    def read(self, member: str, zip_name: str) -> bytes:
        place = self.find(member, zip_name)
        if place is None:
            raise BoxcapError(f"{member} is in none of {first_few(self._folders)}.")
        try:
            return place.read_bytes() if isinstance(place, Path) else place.read(member)
        except (zipfile.BadZipFile, zlib.error) as error:
            raise BoxcapError(f"{zip_name} is damaged ({error}). Replace or delete it.") from None

    def read_or_fetch(self, member: str, zip_name: str, archive: Archive) -> bytes:
        if self.find(member, zip_name) is None:
            fetch_archive(archive, self.downloads / zip_name)
        return self.read(member, zip_name)

    def missing_images(self, files: Iterable[str]) -> list[str]:
        """The images to download. A copy of COCO must be whole, so that it needs no network."""
        missing = [file for file in files if self.find(file, image_zip(file)) is None]
        if missing and self.copy:
            raise BoxcapError(
                f"COCO_DIR ({self.copy}) lacks {len(missing)} images: {first_few(missing, 3)}. "
                "Complete the copy, or unset COCO_DIR to download them."
            )
        return missing


def image_zip(file: str) -> str:
    return f"{PurePosixPath(file).parent}.zip"
