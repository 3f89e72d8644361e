"""The params of `decode`."""

from typing import Annotated

from pydantic import Field

from boxcap.settings import Settings

Width = Annotated[int, Field(ge=1, le=100)]


class DecodeSettings(Settings):
    beam: Width
    compare_beams: dict[str, list[Width]]  # by system; on val only
