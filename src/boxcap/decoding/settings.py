"""The params of `decode`. The defaults serve a model that is used outside its experiment."""

from typing import Annotated, NamedTuple

from pydantic import Field

from boxcap.settings import Settings

Width = Annotated[int, Field(ge=1, le=100)]


class Vote(NamedTuple):
    temperature: float
    neighbours: int
    neighbour_share: float


class ConsensusSettings(Settings):
    samples: int = Field(default=256, ge=2, le=2048)
    temperature: float | None = Field(default=None, gt=0, le=10)
    neighbours: int | None = Field(default=None, ge=0, le=500)
    neighbour_share: float | None = Field(default=None, ge=0, le=1)
    judged: int = Field(default=24, ge=1, le=256)
    fluency: float = Field(default=0.4, ge=0)

    def vote(self, judge: bool) -> Vote:
        """What is not set depends on the model. A judge's values cost CIDEr without one."""
        tuned = Vote(0.6, 16, 0.55) if judge else Vote(0.75, 8, 0.67)
        return tuned._replace(**self.model_dump(include={*Vote._fields}, exclude_none=True))


class DecodeSettings(Settings):
    beam: Width = 4
    consensus: ConsensusSettings = ConsensusSettings()
    compare_beams: dict[str, list[Width]] = Field(default={})  # by system
