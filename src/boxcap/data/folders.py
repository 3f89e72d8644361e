"""Finding a user's images by the names that people write for them."""

import os
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath

from boxcap.data.rows import IMAGE_NAME
from boxcap.errors import BoxcapError, first_few


def list_files(folder: Path) -> list[str]:
    """Paths below a folder, without hidden files such as macOS's `._photo.jpg`."""
    found, visited = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        visited.add(Path(parent).resolve())
        folders[:] = [
            name
            for name in folders
            if name[0] != "." and Path(parent, name).resolve() not in visited
        ]
        below = Path(parent).relative_to(folder)
        found += [(below / name).as_posix() for name in files if name[0] != "."]
    return sorted(found)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.replace("\\", "/").casefold())


class ImageFolder:
    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise BoxcapError(f"{path} is not a folder.")
        self.path = path
        self._files = set(list_files(path))
        self.images = sorted(filter(IMAGE_NAME.search, self._files))
        self._by_ending = defaultdict(list)
        for file in self.images:
            parts = _folded(file).split("/")
            for start in range(len(parts)):
                self._by_ending["/".join(parts[start:])].append(file)
            self._by_ending[PurePosixPath(parts[-1]).stem].append(file)

    def find(self, name: str) -> str:
        """Letter case, backslashes, leading folders and a missing extension are forgiven."""
        if name in self._files:
            return name
        parts = _folded(name).split("/")
        for start in range(len(parts)):
            ending = "/".join(parts[start:])
            matches = self._by_ending.get(ending, [])
            if start:  # a/1.jpg may be our 1.jpg, but it is not our b/1.jpg
                matches = [file for file in matches if _folded(file) == ending]
            if len(matches) > 1:
                raise BoxcapError(f'"{name}" could be any of {first_few(matches)}')
            if matches:
                return matches[0]
        raise BoxcapError(f'no image "{name}" in {self.path}')
