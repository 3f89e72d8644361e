"""Writing params.yaml from a preset, without losing a user's edits."""

import io
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from boxcap.errors import BoxcapError, first_few
from boxcap.files import replace_text
from boxcap.pipeline.params import PARAMS, read_params, validate
from boxcap.settings import flatten

PRESETS = Path("workflow/presets")
_REPLACED_WHOLE = ("systems", "data", "features")  # Their keys depend on the preset.


def _yaml() -> YAML:
    yaml = YAML()  # It keeps comments.
    yaml.width = 200
    # It would write a null as nothing, which in braces is hard to read.
    yaml.representer.add_representer(
        type(None), lambda out, _: out.represent_scalar("tag:yaml.org,2002:null", "null")
    )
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
        elif isinstance(value, list) and isinstance(base.get(key), list):
            base[key][:] = value  # The list keeps its style, and its comment stays beside it.
        else:
            base[key] = value


def preset_names(folder: Path = PRESETS) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.yaml"))


def load_preset(name: str, folder: Path = PRESETS) -> Any:
    """demo.yaml is whole. The others hold what differs from it."""
    if name not in (known := preset_names(folder)):
        raise BoxcapError(f"there is no preset {name!r}. Use one of {', '.join(known)}.")
    params = _yaml().load(folder / "demo.yaml")
    overlay(params, _yaml().load(folder / f"{name}.yaml"))
    return params


def plain(params: Any) -> dict[str, Any]:
    return dict(YAML(typ="safe").load(to_text(params)))


def _spare(folder: Path = PRESETS) -> Any:
    """coco-mini's params, with each row as another preset borrows it."""
    spare = load_preset("coco-mini", folder)
    for row in spare["systems"].values():
        own = row["train"]  # It was tuned for other data.
        own.pop("max_steps", None)
        own.pop("eval_every", None)
        if "optimiser" not in own:  # Another optimiser needs a rate of its own.
            own["lr"] = None
    return spare


def _lost_edits(current: dict[str, Any], new: dict[str, Any]) -> list[str]:
    shipped = current.get("name") in preset_names()
    original = plain(load_preset(current["name"] if shipped else "demo"))
    borrowed = {key: plain(_spare()[key]) for key in ("systems", "features")}
    known = [dict(flatten(params)) for params in (original, borrowed, new)]
    return [
        key
        for key, value in flatten(current)
        if key != "seeds" and all(params.get(key, ...) != value for params in known)
    ]


def choose_systems(
    params: Any, names: Sequence[str] | None, preset: Any, folder: Path = PRESETS
) -> None:
    """Keep an entry as it stands in `params`, and take any other from a preset."""
    rows, spare = {**preset["systems"], **params["systems"]}, _spare(folder)
    rows |= {n: row for n, row in spare["systems"].items() if n not in rows and n in (names or ())}
    if unknown := [name for name in names or () if name not in rows]:
        known = ", ".join({**rows, **spare["systems"]})
        raise BoxcapError(f"there is no system {unknown[0]!r}. Use {known}.")
    chosen = {name: row for name, row in rows.items() if names is None or name in names}
    if list(chosen.items()) != list(params["systems"].items()):
        params["systems"] = chosen
    sets = {**spare["features"], **preset["features"], **params["features"]}
    used = {row.get("features") for row in chosen.values()}
    if used != set(params["features"]):
        params["features"] = {name: options for name, options in sets.items() if name in used}


def switch(
    name: str | None, systems: Sequence[str] | None, seeds: Sequence[int] | None, discard: bool
) -> None:
    """Naming the preset in force keeps its edits and brings back all its rows."""
    current = read_params()
    in_force = _yaml().load(PARAMS)
    shipped = current.get("name") in preset_names()
    preset = load_preset(name or current["name"]) if name or shipped else in_force
    params = preset if discard or name not in (None, current.get("name")) else in_force
    if name or systems:
        choose_systems(params, systems, preset)
    if seeds or name:
        overlay(params, {"seeds": list(seeds or preset["seeds"])})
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
    replace_text(PARAMS, to_text(params))
