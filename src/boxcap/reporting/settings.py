"""The params of `report`."""

from pydantic import PositiveFloat

from boxcap.settings import Settings


class ReportSettings(Settings):
    att_margin: PositiveFloat
    level_margin: PositiveFloat = 5
    baseline: str | None = None  # by default `paper`, where that row exists
