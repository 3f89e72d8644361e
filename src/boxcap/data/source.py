"""What every source of data offers, and the survey that turns it into a manifest."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
from tqdm import tqdm

from boxcap.data.dataset import Dataset, Example
from boxcap.data.images import decode
from boxcap.data.manifest import ImageEntry, Manifest
from boxcap.errors import BoxcapError
from boxcap.parallel import prefetched


class Look(NamedTuple):
    sha256: str
    colour: np.ndarray  # the mean red, green and blue
    size: tuple[int, int]


def look_at(data: bytes, *, salvage: bool = False) -> Look:
    """Decode a whole file, at the smallest scale that a JPEG offers."""
    picture = decode(data, salvage=salvage, side=64)
    colour = np.asarray(picture.pixels).mean((0, 1))
    return Look(hashlib.sha256(data).hexdigest(), colour, picture.size)


def look_at_example(data: bytes, example: Example, *, salvage: bool = False) -> Look:
    """Its error names the file."""
    try:
        return look_at(data, salvage=salvage)
    except BoxcapError as error:
        raise BoxcapError(f"{example.file}: {error}") from None


class Source:
    SYNTHETIC: ClassVar[bool] = False
    CHANGED_ADVICE: ClassVar[str] = (
        "Restore it, or run `dvc repro --force --single-item download` to accept it as it is now."
    )

    def dataset(self) -> Dataset:
        """The captions and the split. A public dataset needs no images for this."""
        raise NotImplementedError

    def generate(self, folder: Path) -> None:
        """Write the images that belong among `download`'s outputs."""

    def fetch(self, files: Sequence[str]) -> None:
        """Download whichever of these images are not at hand."""

    def read(self, file: str) -> bytes:
        raise NotImplementedError

    def look(self, example: Example) -> Look:
        return look_at_example(self.read(example.file), example)

    def survey(self, dataset: Dataset) -> Manifest:
        examples = [example for split in dataset.values() for example in split]
        self.fetch([example.file for example in examples])
        looks = prefetched(self.look, examples)
        images, total = [], np.zeros(3)
        for example, look in zip(tqdm(examples, "checking", disable=None), looks, strict=True):
            images.append(ImageEntry(example.id, example.file, example.split, look.sha256))
            if example.split == "train":
                total += look.colour
        red, green, blue = (round(channel) for channel in total / len(dataset["train"]))
        return Manifest(images, (red, green, blue), self.SYNTHETIC)

    def read_checked(self, image: ImageEntry) -> bytes:
        data = self.read(image.file)
        if hashlib.sha256(data).hexdigest() != image.sha256:
            raise BoxcapError(
                f"{image.file} is not the file that `download` recorded. {self.CHANGED_ADVICE}"
            )
        return data
