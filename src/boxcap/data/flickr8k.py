"""Flickr8k (Hodosh et al. 2013) with its official split, from the user's own copy."""

import json
import os
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from pathlib import Path, PurePosixPath

from boxcap.data.dataset import Dataset, Example, by_split
from boxcap.data.fetch import fetch_archive
from boxcap.data.folders import list_files
from boxcap.data.images import read_bytes
from boxcap.data.manifest import Split
from boxcap.data.settings import Flickr8kSettings, ReadSettings
from boxcap.data.source import Source
from boxcap.data.text import read_text
from boxcap.errors import BoxcapError, first_few

COPY = "FLICKR8K_DIR"
_CAPTIONS = ("flickr8k.token.txt", "captions.txt")  # the original's, and Kaggle's
_LISTS: dict[Split, str] = {
    "train": "flickr_8k.trainimages.txt",
    "val": "flickr_8k.devimages.txt",
    "test": "flickr_8k.testimages.txt",
}


def copy_of_flickr8k(home: Path) -> Path | None:
    return home / Path(copy).expanduser() if (copy := os.environ.get(COPY)) else None


class Flickr8k(Source):
    """Files are found by name in any subfolder, so that every layout gives the same dataset."""

    CHANGED_ADVICE = "Restore it, or run `dvc repro` again to accept it as it is now."

    def __init__(self, settings: Flickr8kSettings, home: Path) -> None:
        if not (copy := copy_of_flickr8k(home)):
            raise BoxcapError(
                f"Flickr8k cannot be downloaded. Set {COPY} to the folder of your copy, unzipped."
            )
        if not copy.is_dir():
            raise BoxcapError(f"{COPY} is {copy}, which is not a folder.")
        self.settings, self.copy, self.downloads = settings, copy, home / "downloads"

    @cached_property
    def files(self) -> dict[str, str]:
        """Paths by their names in lower case."""
        return {PurePosixPath(file).name.lower(): file for file in list_files(self.copy)}

    def _splits(self) -> dict[str, Split]:
        if all(name in self.files for name in _LISTS.values()):
            texts = {s: read_text(self.copy / self.files[name], None) for s, name in _LISTS.items()}
            listed = [(image, split) for split, text in texts.items() for image in text.split()]
        else:  # Kaggle's copy has no lists. Karpathy's file repeats them.
            archive = self.downloads / "caption_datasets.zip"
            fetch_archive(self.settings.karpathy, archive)
            images = json.loads(zipfile.Path(archive, "dataset_flickr8k.json").read_bytes())
            listed = [(image["filename"], image["split"]) for image in images["images"]]
        splits: dict[str, Split] = {}
        if twice := [name for name, split in listed if splits.setdefault(name, split) != split]:
            raise BoxcapError(f"the lists in {self.copy} put {first_few(twice)} in two splits.")
        if empty := [name for split, name in _LISTS.items() if split not in splits.values()]:
            raise BoxcapError(f"{empty[0]} in {self.copy} lists no image. Use the official file.")
        return splits

    def dataset(self) -> Dataset:
        from boxcap.data.reader import read_captions  # It imports pandas, which `read` can spare.

        if not (file := next(filter(None, map(self.files.get, _CAPTIONS)), None)):
            raise BoxcapError(
                f"{COPY} ({self.copy}) holds neither Flickr8k.token.txt nor captions.txt. "
                "If the copy is zipped, unzip it."
            )
        reading, captions = read_captions(self.copy / file, ReadSettings(), file), defaultdict(list)
        if reading.problems:
            raise BoxcapError(f"{first_few(reading.problems, 3)}. Use the official file.")
        for row in reading.rows:
            if caption := row.caption.strip():
                captions[row.image].append(caption)
        splits, numbers = self._splits(), count(1)
        if lacking := [name for name in splits if name not in captions]:
            raise BoxcapError(
                f"{file} has no captions for {len(lacking)} images of the split: "
                f"{first_few(lacking)}. Use the official file."
            )
        return by_split(
            Example(name, name, split, {next(numbers): text for text in captions[name]})
            for name, split in sorted(splits.items())
        )

    def fetch(self, files: Sequence[str]) -> None:
        if missing := [file for file in files if file.lower() not in self.files]:
            raise BoxcapError(
                f"{COPY} ({self.copy}) lacks {len(missing)} images: {first_few(missing, 3)}."
            )

    def read(self, file: str) -> bytes:
        self.fetch([file])
        return read_bytes(self.copy / self.files[file.lower()])
