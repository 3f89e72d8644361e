"""What every reader of caption files yields, and the column names that they know."""

import re
from collections.abc import Sequence
from typing import NamedTuple

IMAGE_NAME = re.compile(r"\.(jpe?g|jfif|png|webp|avif|tiff?|bmp|gif|ppm|pgm|hei[cf])$", re.I)

# In order of preference, without case, spaces or punctuation.
_IMAGE = (
    "(image|img|photo|picture)?(file|filename|filepath|path)|(image|img|photo|picture)name",
    "images?|img|photos?|pictures?",
    "(image|img|photo)id",
)
_CAPTION = (
    r"(image)?captions?(text)?\d*",
    r"text\d*",
    r"sentences?\d*|raw",
    r"comments?\d*",
    r"descriptions?\d*|alttext",
)
_SPLIT = ("(data)?split(name)?", "set|subset|partition")


class Row(NamedTuple):
    line: int  # in JSON, the number of the entry
    image: str
    caption: str
    split: str | None = None
    image_id: int | None = None


class Problem(NamedTuple):
    file: str
    line: int | None
    message: str
    blocking: bool = True  # False for what loses no caption

    def __str__(self) -> str:
        unit = "entry" if self.file.lower().endswith(".json") else "line"
        return f"{self.file}{f', {unit} {self.line}' if self.line else ''}: {self.message}"


class Columns(NamedTuple):
    image: int
    captions: list[int]
    split: int | None


def find_columns(header: Sequence[str]) -> Columns | None:
    names = [re.sub(r"[\W_]", "", name.lower()) for name in header]

    def best(patterns: Sequence[str]) -> list[int]:
        matches = ([i for i, n in enumerate(names) if re.fullmatch(p, n)] for p in patterns)
        return next(filter(None, matches), [])

    if (image := best(_IMAGE)) and (captions := best(_CAPTION)):
        return Columns(image[0], captions, next(iter(best(_SPLIT)), None))
    return None
