"""The params of `train`."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from boxcap.models.settings import System
from boxcap.settings import Precision, Settings


class TrainSettings(Settings):
    hidden: int = Field(ge=1, le=8192)
    dropout: float = Field(ge=0, lt=1)
    feature_dropout: float = Field(ge=0, lt=1)
    label_smoothing: float = Field(ge=0, lt=1)
    attention_penalty: NonNegativeFloat
    batch: int = Field(ge=1, le=10_000)
    optimiser: Literal["sgd", "adamw"]
    lr: PositiveFloat
    momentum: float = Field(gt=0, lt=1)
    weight_decay: NonNegativeFloat
    schedule: Literal["halving", "cosine"]
    halve_every: PositiveInt
    clip: PositiveFloat
    eval_every: PositiveInt
    patience: PositiveInt | None
    max_steps: PositiveInt
    beam: int = Field(ge=1, le=100)
    precision: Precision
    kernels: Literal["eager", "compiled"]

    @property
    def stops_early(self) -> bool:
        """A cosine schedule is made to end well, so it always runs to its end."""
        return self.schedule == "halving" and self.patience is not None


def recipe(train: Mapping[str, Any], system: System) -> TrainSettings:
    """The `train` section with one system's overrides."""
    TrainSettings.parse(train, "train")
    return TrainSettings.parse({**train, **system.train}, f"systems.{system.system}.train")
