"""`boxcap preset`"""

from boxcap.pipeline.presets import switch


def run(
    name: str | None, systems: list[str] | None, seeds: list[int] | None, discard: bool
) -> None:
    switch(name, systems, seeds, discard)
