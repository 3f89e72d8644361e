"""The list of an experiment's images. Every feature store keeps this order."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

from boxcap.files import read_json, write_json

ImageId = int | str
Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
Colour = tuple[int, int, int]


class ImageEntry(NamedTuple):
    id: ImageId
    file: str
    split: Split
    sha256: str


@dataclass(frozen=True)
class Manifest:
    images: list[ImageEntry]
    mean_colour: Colour  # of the train split
    synthetic: bool

    def rows(self, split: str) -> list[int]:
        return [row for row, image in enumerate(self.images) if image.split == split]

    def save(self, path: Path) -> None:
        write_json(path, {**vars(self), "images": [image._asdict() for image in self.images]})

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = read_json(path)
        red, green, blue = saved["mean_colour"]
        images = [ImageEntry(**image) for image in saved["images"]]
        return cls(images, (red, green, blue), saved["synthetic"])
