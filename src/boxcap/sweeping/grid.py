"""From KEY=A,B arguments to checked points, before anything runs."""

import json
import math
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from dvc.exceptions import DvcException
from dvc.utils.hydra import apply_overrides
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from boxcap.errors import BoxcapError
from boxcap.pipeline.graph import Node, read_yaml, resolve, signatures, with_ancestors
from boxcap.pipeline.params import validate
from boxcap.pipeline.presets import PARAMS
from boxcap.vision.extraction import VggExtractor, extractor_class

MAX_POINTS = 1000
_NOT_SWEPT = ("name", "seeds", "report", "decode.compare_beams", "detect.shard_images")
Grid = dict[str, list[Any]]


@dataclass(frozen=True)
class Point:
    values: dict[str, Any]
    overrides: list[str]  # for `dvc exp run -S`
    targets: list[Node]  # the chosen systems' scores on val
    stages: dict[str, Node]  # those, and all that they need

    @property
    def label(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.values.items())

    @property
    def options(self) -> list[str]:
        return [word for override in self.overrides for word in ("-S", override)]

    @property
    def work(self) -> set[str]:
        return set(signatures(self.stages).values())


def parse_grid(arguments: Sequence[str]) -> Grid:
    grid: Grid = {}
    for argument in arguments:
        key, _, text = (part.strip() for part in argument.partition("="))
        try:
            values = YAML(typ="safe").load(f"[{text}]")
        except YAMLError:
            values = None
        if not key or not values:
            raise BoxcapError(f"{argument!r} is not like train.lr=0.003,0.01.")
        if key in grid or any(values.count(value) > 1 for value in values):
            raise BoxcapError(f"{argument!r} repeats a key or a value.")
        grid[key] = values
    if (count := math.prod(map(len, grid.values()))) > MAX_POINTS:
        raise BoxcapError(f"this grid has {count} points, above the limit of {MAX_POINTS}.")
    return grid


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_spelled, value))}]"
    return json.dumps(value, default=str)


def _override(key: str, value: Any, names: list[str]) -> str:
    """DVC knows a system by its position, and needs ++ for a key that an entry may lack."""
    match key.split(".", 2):
        case ["systems", name, rest] if name in names and rest != "system":
            return f"++systems.{names.index(name)}.{rest}={_spelled(value)}"
        case ["systems", *_]:
            raise BoxcapError(f"{key} is not like systems.{names[0]}.train.lr.")
    return f"{key}={_spelled(value)}"


def _applied(overrides: list[str]) -> dict[str, Any]:
    """The params as DVC itself will write them."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copy(PARAMS, folder))
        for override in overrides:
            try:
                apply_overrides(copy, [override])
            except DvcException:
                key = override.partition("=")[0].removeprefix("++")
                raise BoxcapError(f"{key} is not a key of params.yaml.") from None
        return read_yaml(copy)


def affects(key: str, row: Mapping[str, Any], train: Mapping[str, Any]) -> bool:
    """Whether a key can change this system's captions. `train` is the section that rows share."""
    one_vector = row.get("slots") == "last"
    match key.split("."):
        case _ if any(f"{key}.".startswith(f"{fixed}.") for fixed in _NOT_SWEPT):
            return False
        case ["systems" | "features" as section, name, *_] if (
            name != row["system" if section == "systems" else "features"]
        ):
            return False
        case ["train", name] if name in row.get("train", {}):
            return False
        case [*_, "halve_every" | "patience"]:
            return bool({**train, **row.get("train", {})}["schedule"] != "cosine")
        case ["decode", name, *_]:
            return (name == "consensus") == bool(row.get("consensus"))
        case ["extract", "weights", *_]:
            return issubclass(extractor_class(row["features"]), VggExtractor)
        case [*_, "attention_penalty"]:
            code = Path(f"src/boxcap/models/{row['decoder']}.py").read_text(encoding="utf-8")
            return "attention_penalty" in code and not one_vector
        case ["detect", *_]:
            return row["features"] != "grid" and (not one_vector or "detector" in row["parts"])
    return True


def make_points(grid: Grid, params: Mapping[str, Any], systems: Sequence[str]) -> list[Point]:
    names = [row["system"] for row in params["systems"]]
    if unknown := [name for name in systems if name not in names]:
        raise BoxcapError(f"params.yaml has no system {unknown[0]!r}. Use {', '.join(names)}.")
    points = []
    for combination in product(*grid.values()):
        values = dict(zip(grid, combination, strict=True))
        overrides = [_override(key, value, names) for key, value in values.items()]
        changed = _applied(overrides)
        try:
            validate(changed)
        except BoxcapError as error:
            raise BoxcapError(str(error).replace("params.yaml:", "in this sweep,")) from None
        rows = [row for row in changed["systems"] if row["system"] in systems]
        train = changed["train"]
        if idle := [key for key in grid if not any(affects(key, row, train) for row in rows)]:
            raise BoxcapError(
                f"{idle[0]} has no effect on the validation scores of {', '.join(systems)}. "
                "For a value that a system sets itself, sweep systems.NAME.train.KEY."
            )
        nodes = resolve(changed)
        targets = [
            node
            for node in nodes.values()
            if node.kind == "score"
            and node.item["split"] == "val"
            and node.item["system"] in systems
        ]
        points.append(Point(values, overrides, targets, with_ancestors(targets, nodes)))
    return points
