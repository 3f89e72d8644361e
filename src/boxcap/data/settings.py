"""The params of `download`: one class for each `data.source`."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from boxcap.errors import BoxcapError
from boxcap.settings import Settings


class Archive(Settings):
    url: str = Field(pattern=r"^https?://")
    bytes: PositiveInt
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")


class ScenesSettings(Settings):
    source: Literal["scenes"]
    seed: NonNegativeInt
    train: int = Field(ge=2)
    val: int = Field(ge=2)
    test: int = Field(ge=2)


class CocoSettings(Settings):
    source: Literal["coco"]
    train2014: Archive
    val2014: Archive
    annotations2014: Archive
    annotations2017: Archive
    karpathy: Archive


class CocoMiniSettings(Settings):
    source: Literal["coco-mini"]
    image_url: str = Field(pattern=r"^https?://.*/$")
    annotations2017: Archive


class Flickr8kSettings(Settings):
    source: Literal["flickr8k"]
    karpathy: Archive


class ReadSettings(Settings):
    """How to read a caption file, where its content does not say."""

    image_column: str | None = None
    caption_column: str | None = None
    encoding: str | None = None
    infer_splits: bool = False  # from the images' folders, or from a column of any name


class FilesSettings(ReadSettings):
    source: Literal["files"]
    images: str
    captions: str | Annotated[list[str], Field(min_length=1)]
    split_lists: dict[Literal["train", "val", "test"], str]
    file_splits: dict[str, Literal["train", "val", "test"]] = Field(default_factory=dict)
    seed: NonNegativeInt
    group_copies: bool = False  # Identical pictures are drawn into one split.
    skip_bad_images: bool

    def caption_files(self) -> list[str]:
        return [self.captions] if isinstance(self.captions, str) else self.captions

    def paths(self) -> list[str]:
        """Every file and folder that is read."""
        return [self.images, *self.caption_files(), *self.split_lists.values()]


DataSettings = ScenesSettings | CocoSettings | CocoMiniSettings | Flickr8kSettings | FilesSettings
_BY_SOURCE: dict[str, type[DataSettings]] = {
    "scenes": ScenesSettings,
    "coco": CocoSettings,
    "coco-mini": CocoMiniSettings,
    "flickr8k": Flickr8kSettings,
    "files": FilesSettings,
}


def data_settings(values: Any) -> DataSettings:
    source = values.get("source") if isinstance(values, dict) else None
    if not isinstance(source, str) or source not in _BY_SOURCE:
        raise BoxcapError(f"params.yaml: data.source is {source!r}. Use {', '.join(_BY_SOURCE)}.")
    return _BY_SOURCE[source].parse(values, "data")
