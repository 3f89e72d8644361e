"""The params of `decode`. The defaults serve a model that is used outside its experiment."""

from typing import Annotated, Self

from pydantic import Field

from boxcap.settings import Settings

Width = Annotated[int, Field(ge=1, le=100)]


class ConsensusSettings(Settings):
    samples: int = Field(default=256, ge=2, le=2048)
    temperature: float = Field(default=0.75, gt=0, le=10)
    neighbours: int = Field(default=8, ge=0, le=500)
    neighbour_share: float = Field(default=0.67, ge=0, le=1)
    judged: int = Field(default=24, ge=1, le=256)
    fluency: float = Field(default=0.4, ge=0)

    def for_judge(self) -> Self:
        """A model with a judge has other defaults, which are the presets' values."""
        tuned = {"temperature": 0.6, "neighbours": 16, "neighbour_share": 0.55}
        return self.model_copy(update=tuned | self.model_dump(exclude_unset=True))


class DecodeSettings(Settings):
    beam: Width = 4
    consensus: ConsensusSettings = ConsensusSettings()
    compare_beams: dict[str, list[Width]] = Field(default={})  # by system
