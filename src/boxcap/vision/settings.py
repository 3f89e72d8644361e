"""The params of `detect` and `extract`."""

from pydantic import Field, PositiveInt

from boxcap.settings import MODULE, Precision, Settings


class Weights(Settings):
    source: str = Field(min_length=1)  # a Hugging Face repository, a folder, or "torchvision"
    revision: str | None = None
    sha256: str = Field(pattern=r"^[0-9a-f]{8,64}$")  # of the weights file, or its first digits


class DetectSettings(Settings):
    detector: str = Field(pattern=MODULE)
    weights: Weights
    size: int = Field(ge=32, le=1600)
    boxes: int = Field(ge=1, le=100)
    overlap: float = Field(gt=0, le=1)
    precision: Precision
    shard_images: PositiveInt


class ExtractSettings(Settings):
    weights: Weights
    precision: Precision
