"""Writing params.yaml from a preset, without losing a user's edits."""

import io
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from boxcap.errors import BoxcapError, first_few
from boxcap.files import atomically, write_text
from boxcap.pipeline.graph import read_yaml
from boxcap.pipeline.params import validate

PRESETS = Path("workflow/presets")
PARAMS = Path("params.yaml")
_REPLACED_WHOLE = ("data", "features")  # Their keys depend on the preset.


def _yaml() -> YAML:
    yaml = YAML()  # It keeps comments.
    yaml.width = 200
    return yaml


def to_text(params: Any) -> str:
    text = io.StringIO()
    _yaml().dump(params, text)
    return text.getvalue()


def from_text(text: str) -> Any:
    return _yaml().load(text)


def overlay(base: Any, changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, Mapping) and key not in _REPLACED_WHOLE:
            overlay(base[key], value)
        else:
            base[key] = value


def load_preset(name: str, folder: Path = PRESETS) -> Any:
    """demo.yaml is whole. The others hold what differs from it."""
    known = sorted(path.stem for path in folder.glob("*.yaml"))
    if name not in known:
        raise BoxcapError(f"there is no preset {name!r}. Use one of {', '.join(known)}.")
    params = _yaml().load(folder / "demo.yaml")
    overlay(params, _yaml().load(folder / f"{name}.yaml"))
    return params


def plain(params: Any) -> dict[str, Any]:
    return dict(YAML(typ="safe").load(to_text(params)))


def flatten(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Values by dotted key, with each system under its name."""
    for key, value in section.items():
        inner = {row["system"]: row for row in value} if f"{prefix}{key}" == "systems" else value
        if isinstance(inner, Mapping):
            yield from flatten(inner, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", inner


def _lost_edits(current: dict[str, Any], new: dict[str, Any]) -> list[str]:
    shipped = current.get("name") in [path.stem for path in PRESETS.glob("*.yaml")]
    original = dict(flatten(plain(load_preset(current["name"] if shipped else "demo"))))
    kept = dict(flatten(new))
    return [
        key
        for key, value in flatten(current)
        if key != "seeds" and value not in (original.get(key, ...), kept.get(key, ...))
    ]


def _choose_systems(params: Any, names: Sequence[str] | None, preset: Any) -> None:
    """Keep an entry as it stands in `params`, and take any other from a preset."""
    rows = {row["system"]: row for row in [*preset["systems"], *params["systems"]]}
    spare = load_preset("coco-mini")
    for row in spare["systems"]:
        if row["system"] not in rows and row["system"] in (names or ()):
            own = row.get("train", {})  # It was tuned for other data.
            own.pop("max_steps", None)
            if "optimiser" not in own:  # Another optimiser needs a rate of its own.
                own.pop("lr", None)
            rows[row["system"]] = row
    if unknown := [name for name in names or () if name not in rows]:
        known = dict.fromkeys([*rows, *(row["system"] for row in spare["systems"])])
        raise BoxcapError(f"there is no system {unknown[0]!r}. Use {', '.join(known)}.")
    chosen = [row for name, row in rows.items() if names is None or name in names]
    if chosen != params["systems"]:
        params["systems"] = chosen
    sets = {**spare["features"], **preset["features"], **params["features"]}
    used = {"regions", *(row["features"] for row in chosen)}
    if used != set(params["features"]):
        params["features"] = {name: options for name, options in sets.items() if name in used}


def switch(
    name: str | None, systems: Sequence[str] | None, seeds: Sequence[int] | None, discard: bool
) -> None:
    """Naming the preset in force keeps its edits and brings back all its rows."""
    current = read_yaml(PARAMS)
    in_force = _yaml().load(PARAMS)
    shipped = (PRESETS / f"{current.get('name')}.yaml").exists()
    preset = load_preset(name or current["name"]) if name or shipped else in_force
    params = preset if discard or name not in (None, current.get("name")) else in_force
    if name or systems:
        _choose_systems(params, systems, preset)
    if seeds or name:
        overlay(params, {"seeds": from_text(str(list(seeds or preset["seeds"])))})
    new = plain(params)
    validate(new)
    if new == current:
        return
    if not discard and (lost := _lost_edits(current, new)):
        raise BoxcapError(
            f"params.yaml has edits that this would lose: {first_few(lost)}. Copy them somewhere, "
            "then add DISCARD=1 to `make`, or --discard to `boxcap preset`."
        )
    shutil.copy(PARAMS, "params.yaml.bak")
    with atomically(PARAMS) as partial:
        write_text(partial, to_text(params))
