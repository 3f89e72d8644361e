"""The folder `results/NAME/`: the captions, and all else that the tables are computed from."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

from ruamel.yaml import YAML

from boxcap.data.dataset import Dataset, split_text
from boxcap.data.manifest import ImageId
from boxcap.data.vocabulary import Vocabulary
from boxcap.errors import BoxcapError
from boxcap.files import hash_value, json_text, read_json, write_json, write_text
from boxcap.reporting.settings import ReportSettings

FORMAT = 2
PAPER = "paper"  # the row that the paper's claims are about
_FOLDERS = {"test": "captions", "val": "val-captions"}


class Run(NamedTuple):
    system: str
    seed: int

    def __str__(self) -> str:
        return f"{self.system}-{self.seed}"


def runs_of(params: Mapping[str, Any]) -> list[Run]:
    return [Run(system, seed) for system in params["systems"] for seed in params["seeds"]]


def captions_hash(dataset: Dataset) -> str:
    return hash_value([split_text(examples) for examples in dataset.values()])


@dataclass(frozen=True)
class Results:
    params: dict[str, Any]
    split: dict[str, list[ImageId]]
    vocabulary: Vocabulary
    captions: dict[tuple[Run, str], list[dict[str, Any]]]  # by run and split
    curves: dict[Run, list[dict[str, float]]]
    references: dict[str, Any]
    provenance: dict[str, Any]
    plans: dict[str, Any]  # the code, params and inputs that each stage ran with; none in format 1
    probe: dict[str, Any] = field(default_factory=dict)  # where a row uses `loc`

    @property
    def runs(self) -> list[Run]:
        return runs_of(self.params)

    @property
    def systems(self) -> list[str]:
        return list(self.params["systems"])

    @property
    def outside(self) -> list[str]:
        """The rows made elsewhere. They have only test captions, the same for each seed."""
        return [name for name, row in self.params["systems"].items() if "captions" in row]

    @cached_property
    def report(self) -> ReportSettings:
        own = self.params["report"]  # Format 1 has a key more.
        return ReportSettings.parse({k: own[k] for k in own.keys() & ReportSettings.model_fields})

    @property
    def baseline(self) -> str | None:
        """The row that the others are tested against."""
        if (named := self.report.baseline) and named not in self.systems:
            raise BoxcapError(f"report.baseline is {named!r}. Use {', '.join(self.systems)}.")
        return named or (PAPER if PAPER in self.systems else None)

    def save(self, folder: Path) -> None:
        import pandas as pd  # Many stages need a Run, and few need pandas.

        for name in (*_FOLDERS.values(), "curves"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        write_json(folder / "provenance.json", {"format": FORMAT, **self.provenance}, indent=1)
        write_json(folder / "split.json", self.split)
        write_json(folder / "references.json", self.references)
        write_json(folder / "probe.json", self.probe)
        self.vocabulary.save(folder / "vocabulary.txt")
        write_json(folder / "plans.json", self.plans, indent=1)
        YAML().dump(json.loads(json_text(self.params)), folder / "params.yaml")
        for (run, split), results in self.captions.items():
            lines = ",\n".join(json_text(result).strip() for result in results)
            write_text(folder / _FOLDERS[split] / f"{run}.json", f"[\n{lines}\n]\n")
        for run, curve in self.curves.items():
            text = pd.DataFrame(curve).to_csv(index=False, float_format="%.7g", lineterminator="\n")
            write_text(folder / "curves" / f"{run}.csv", text)

    @classmethod
    def load(cls, folder: Path) -> Self:
        import pandas as pd

        if not (folder / "provenance.json").is_file():
            raise BoxcapError(f"{folder} holds no results. Name a folder under results/.")
        provenance = read_json(folder / "provenance.json")
        if provenance.pop("format") > FORMAT:
            raise BoxcapError(f"{folder} was written by a newer boxcap. Upgrade to read it.")
        params = YAML(typ="safe").load(folder / "params.yaml")
        if isinstance(params["systems"], list):  # format 1
            params["systems"] = {row.pop("system"): row for row in params["systems"]}
        captions, curves = {}, {}
        for run in runs_of(params):
            trained = "captions" not in params["systems"][run.system]
            for split in _FOLDERS if trained else ["test"]:
                captions[run, split] = read_json(folder / _FOLDERS[split] / f"{run}.json")
            if trained:
                points = pd.read_csv(folder / "curves" / f"{run}.csv", dtype=float)
                curves[run] = cast("list[dict[str, float]]", points.to_dict("records"))
        split, references = (read_json(folder / f"{n}.json") for n in ("split", "references"))
        vocabulary = Vocabulary.load(folder / "vocabulary.txt")
        paths = folder / "plans.json", folder / "probe.json"  # Format 1 has neither.
        later: list[Any] = [read_json(path) if path.exists() else {} for path in paths]
        return cls(params, split, vocabulary, captions, curves, references, provenance, *later)
