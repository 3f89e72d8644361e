"""Checking the whole of params.yaml before any work."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeInt

from boxcap.data.manifest import Colour
from boxcap.data.settings import data_settings
from boxcap.data.vocabulary import TokeniseSettings
from boxcap.decoding.settings import DecodeSettings
from boxcap.errors import BoxcapError
from boxcap.models.settings import System
from boxcap.pipeline.graph import read_yaml
from boxcap.reporting.settings import ReportSettings
from boxcap.settings import NAME, Settings
from boxcap.training.settings import recipe
from boxcap.vision.extraction import Encoder, encoder_of, extractor_class
from boxcap.vision.settings import DetectSettings, ExtractSettings

_NOT_DECODERS = ("base", "examples", "folder", "settings")


class Params(Settings):
    name: str = Field(pattern=NAME)
    seeds: list[NonNegativeInt] = Field(min_length=1)
    systems: list[System] = Field(min_length=1)
    data: dict[str, Any]
    tokenise: TokeniseSettings
    detect: DetectSettings
    extract: ExtractSettings
    features: dict[str, dict[str, Any]]
    train: dict[str, Any]
    decode: DecodeSettings
    report: ReportSettings

    def encoder(self, name: str, mean_colour: Colour) -> Encoder:
        """What `extract` will load for this feature set."""
        return encoder_of(name, self.features[name], self.extract.model_dump(), mean_colour)


def _modules(folder: str, *helpers: str) -> list[str]:
    files = Path(__file__).parent.parent.joinpath(folder).glob("[!_]*.py")
    return sorted(file.stem for file in files if file.stem not in helpers)


def _one_of(key: str, value: str, known: Collection[str]) -> None:
    if value not in known:
        raise BoxcapError(f"params.yaml: {key} is {value!r}. Use one of {', '.join(known)}.")


def _distinct(key: str, values: Iterable[object]) -> None:
    if repeated := [value for value, count in Counter(values).items() if count > 1]:
        raise BoxcapError(f"params.yaml: {key} lists {repeated[0]} twice.")


def _check_system(system: System, params: Params) -> None:
    key, decoders = f"systems.{system.system}", _modules("models", *_NOT_DECODERS)
    _one_of(f"{key}.decoder", system.decoder, decoders)
    _one_of(f"{key}.features", system.features, params.features)
    kind = extractor_class(system.features)
    for part in system.parts:
        _one_of(f"an item of {key}.parts", part, kind.PARTS)
    if system.decoder == "grounded" and system.parts[0] != kind.GROUNDED:
        raise BoxcapError(
            f"params.yaml: {key}: the grounded decoder's first part must share a space with the "
            f"words, as siglip does. {system.parts[0]} does not."
        )
    if system.consensus and not kind.WHOLE_LAST:
        raise BoxcapError(
            f"params.yaml: {key}: consensus finds similar images by the whole image's slot, "
            f"and {system.features} has none."
        )
    recipe(params.train, system)


def validate(values: Mapping[str, Any]) -> Params:
    params = Params.parse(dict(values))
    data_settings(params.data)
    _distinct("seeds", params.seeds)
    _distinct("systems", (system.system for system in params.systems))
    _one_of("detect.detector", params.detect.detector, _modules("vision/detectors"))
    for name, options in params.features.items():
        _one_of("a key of features", name, _modules("vision/sets"))
        extractor_class(name).Options.parse(options, f"features.{name}")
    if "regions" not in params.features:
        raise BoxcapError("params.yaml: features must hold `regions`, which the report uses.")
    for system in params.systems:
        _check_system(system, params)
    return params


def read_params() -> dict[str, Any]:
    params = read_yaml(Path("params.yaml"))
    validate(params)
    return params
