"""A stage's plan: the params that it reads, and hashes of its code and of what DVC cannot see.

A stage gets its params from its plan alone, so it cannot read one that would not rerun it.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from boxcap.data.flickr8k import copy_of_flickr8k
from boxcap.data.folders import list_files
from boxcap.data.settings import CocoMiniSettings, FilesSettings, Flickr8kSettings, data_settings
from boxcap.digests import digests
from boxcap.files import hash_value, home, json_text, replace_text
from boxcap.models.settings import System
from boxcap.pipeline.imports import Code
from boxcap.pipeline.params import validate
from boxcap.plugins import DECODERS, DETECTORS, FEATURE_SETS
from boxcap.training.settings import recipe

_IMAGE_WORK = "boxcap.vision.encoding"


class Plan(NamedTuple):
    params: dict[str, Any]
    code: dict[str, str]  # a hash for each module
    inputs: dict[str, str]  # a hash for each of the user's files and folders
    keys: dict[str, str]  # hashes of only what decides one image's, word's or system's result

    @property
    def text(self) -> str:
        return json_text(self._asdict(), indent=1)


def _contents(path: Path) -> str:
    """It follows linked folders. What is missing is for the stage to report."""
    folder, files = (path, list_files(path)) if path.is_dir() else (path.parent, [path.name])
    return hash_value(digests(folder, (file for file in files if (folder / file).is_file())))


def weight_folders(section: Any) -> Iterator[str]:
    """The `source` of each set of weights in these params that is a local folder."""
    if isinstance(section, Mapping):
        source = section.get("backbone") or section.get("source")
        if "sha256" in section and (home() / str(source)).is_dir():
            yield str(source)
        for value in section.values():
            yield from weight_folders(value)


def _local_weights(section: Any) -> dict[str, str]:
    return {source: _contents(home() / source) for source in weight_folders(section)}


class Planner:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self.code = Code()
        self.params = validate(values, self.code)
        self.values = {**values, "features": self.params.features}  # with each backbone pinned
        self.folder = Path("plans", self.params.name, "stages")
        self._data = data_settings(self.params.data)

    @cached_property
    def names(self) -> list[str]:
        """A plan's name is its stage's kind, then its set, system or split."""
        splits, sets = ["val", "test"], list(self.params.features)
        many = {"extract": sets, "embed": sets, "train": list(self.values["systems"])}
        many |= {"decode": splits, "score": splits}
        named = (f"{kind}-{item}" for kind, items in many.items() for item in items)
        return ["download", "tokenise", "detect", "select", *named, "report", "log"]

    def module(self, name: str) -> str:
        """The one that runs a stage."""
        kind, _, item = name.partition("-")
        outside = kind == "train" and item in self.params.outside
        return f"boxcap.stages.{'outside' if outside else kind}"

    def __getitem__(self, name: str) -> Plan:
        kind, *item = name.split("-", 1)
        plan: Plan = getattr(self, f"_{kind}")(*item)
        code = self.code.hashes(self.module(name)) | plan.code
        return plan._replace(code=dict(sorted(code.items())))

    def write(self, name: str) -> Plan:
        path, plan = self.folder / f"{name}.json", self[name]
        if not path.exists() or path.read_text(encoding="utf-8") != plan.text:
            replace_text(path, plan.text)
        return plan

    def own_files(self) -> list[Path]:
        """The code that these params need from the experiment's folder, wherever it lies there."""
        modules = [DECODERS.module(system.decoder) for system in self.params.systems.values()]
        modules += map(self._set_module, self.params.features)
        units = self.code.units(DETECTORS.module(self.params.detect.detector), *modules)
        paths = [unit.path for name, unit in units.items() if name.partition(".")[0] != "boxcap"]
        inside = (path for path in paths if path.is_relative_to(Path.cwd()) and path.is_file())
        return [path.relative_to(Path.cwd()) for path in inside]

    def _set_module(self, name: str) -> str:
        return FEATURE_SETS.module(self.params.set_of(name))

    def uses(self, system: System, name: str) -> bool:
        """Whether a system's decoder has a use for an optional part of the contract."""
        return self.code.mentions(DECODERS.module(system.decoder), name, but="boxcap.models.base")

    def _download(self) -> Plan:
        paths = self._data.paths() if isinstance(self._data, FilesSettings) else []
        inputs = {path: _contents(home() / path) for path in paths}
        if isinstance(self._data, CocoMiniSettings):
            inputs["the list of ids"] = _contents(Path("workflow/presets/coco-mini.csv"))
        keys = {}
        if isinstance(self._data, Flickr8kSettings) and (copy := copy_of_flickr8k(home())):
            # Copies differ in their pictures' size. The audit compares inputs, and not keys.
            keys["copy"] = _contents(copy)
        return Plan({"data": self._data.model_dump()}, {}, inputs, keys)

    def _tokenise(self) -> Plan:
        return Plan({"tokenise": self.params.tokenise.model_dump()}, {}, {}, {})

    def pooled(self, module: str, encoder: Mapping[str, Any]) -> Plan:
        """Work that is kept by image or by word."""
        code = self.code.hashes(_IMAGE_WORK, module)
        inputs = _local_weights(encoder)
        return Plan(
            {"encoder": encoder}, code, inputs, {"pool": hash_value([code, encoder, inputs])}
        )

    def _on_images(self, plan: Plan, **more: Any) -> Plan:
        more |= {"data": self._data.model_dump(), "shard_images": self.params.detect.shard_images}
        return plan._replace(params=plan.params | more)

    def _detect(self) -> Plan:
        if not self.params.detects:
            return Plan({}, {}, {}, {})
        settings = self.params.detect.model_dump(exclude={"shard_images"})
        module = DETECTORS.module(self.params.detect.detector)
        return self._on_images(self.pooled(module, {"detect": settings}))

    def _extract(self, name: str) -> Plan:
        if name not in self.params.used_sets:
            return Plan({}, {}, {}, {})
        colour = self.params.extract.mask_colour if self.params.extractor(name).VGG else None
        plan = self.pooled(self._set_module(name), self.params.encoder(name))
        return self._on_images(plan, mask_colour=colour)

    def _embed(self, name: str) -> Plan:
        rows = (system for system in self.params.systems.values() if system.features == name)
        grounded = self.params.extractor(name).GROUNDED
        if grounded and any(self.uses(system, "set_word_vectors") for system in rows):
            return self.pooled(self._set_module(name), self.params.encoder(name))
        return Plan({}, {}, {}, {})

    def _select(self) -> Plan:
        sets = {name: system.features for name, system in self.params.systems.items()}
        return Plan(dict(sorted((sets | dict.fromkeys(self.params.outside)).items())), {}, {}, {})

    def idle_keys(self, system: System) -> dict[str, float]:
        """The keys of `train` that cannot touch this system, each with a fixed value."""
        idle: dict[str, float] = {}
        if recipe(self.params.train, system).schedule == "cosine":
            idle |= {"halve_every": 1, "patience": 1}
        one_slot = system.slots == "last" and system.decoder == "attention_lstm"
        if one_slot or not self.uses(system, "attention_penalty"):
            idle["attention_penalty"] = 0
        return idle

    def _train(self, name: str) -> Plan:
        if row := self.params.outside.get(name):
            # A reviewer need not have the file, as the results hold its captions.
            there = (path := home() / row.captions).exists()
            return Plan(row.model_dump(), {}, {row.captions: _contents(path)} if there else {}, {})
        system = self.params.systems[name]
        params = {
            "system": system.model_dump(exclude={"train"}),
            "train": recipe(self.params.train, system).model_dump() | self.idle_keys(system),
            "max_words": self.params.tokenise.max_words,
        }
        code = self.code.hashes(DECODERS.module(system.decoder))
        return Plan(params, code, _local_weights(params), {})

    def _decode(self, split: str) -> Plan:
        decode, searches, code, keys = self.params.decode, {}, dict[str, str](), {}
        for name, system in sorted(self.params.systems.items()):
            search = decode.model_dump(include={"consensus" if system.consensus else "beam"})
            if name in decode.compare_beams:
                search["compare_beams"] = {name: decode.compare_beams[name]}
            searches[name] = {"features": system.features, "decode": search}
            code |= (
                own := self.code.hashes("boxcap.stages.decode", DECODERS.module(system.decoder))
            )
            keys[name] = hash_value([own, search])
        params = {"split": split, "systems": searches, "seeds": sorted(self.params.seeds)}
        return Plan(params | {"outside": self._outside(split)}, code, {}, keys)

    def _outside(self, split: str) -> list[str]:
        return sorted(self.params.outside) if split == "test" else []

    def _score(self, split: str) -> Plan:
        params = {"split": split, "systems": sorted([*self.params.systems, *self._outside(split)])}
        keys = {"scorer": hash_value(self.code.hashes("boxcap.stages.score"))}
        return Plan(params | {"seeds": sorted(self.params.seeds)}, {}, {}, keys)

    def _report(self) -> Plan:
        return Plan(self.values, {}, {}, {})

    def _log(self) -> Plan:
        return Plan({}, {}, {}, {})
