"""The preflight's trial: are the boxes and features sane, does the disk suffice, how long is it?"""

import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate

from boxcap.data.dataset import Example, load_split, references
from boxcap.data.images import Picture, decode
from boxcap.data.manifest import Manifest
from boxcap.data.settings import data_settings
from boxcap.data.sources import open_source
from boxcap.data.tokens import Tokens
from boxcap.data.vocabulary import SPECIAL, Vocabulary
from boxcap.decoding.beam import BeamSearch
from boxcap.errors import BoxcapError
from boxcap.files import home
from boxcap.hardware import claim_device
from boxcap.models.view import FeatureView
from boxcap.pipeline.params import Params
from boxcap.scoring.metrics import Task, score_all
from boxcap.training.fitting import TrainingData, judge_trainer, new_trainer
from boxcap.training.settings import recipe
from boxcap.vision.detection import Detector
from boxcap.vision.extraction import load_extractor, no_detections
from boxcap.vision.store import Store

Cost = tuple[str, float, float]  # what, seconds, bytes
_STEPS = 2
_WORDS = ("dog", "table")
_CONFIDENT = 0.5


def _timed[Result](work: Callable[[], Result], device: torch.device) -> tuple[Result, float]:
    if device.type != "cpu":
        work()  # A GPU's first call chooses and loads its kernels.
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def check_boxes(detections: np.ndarray, expect_objects: bool) -> None:
    sizes = (detections["boxes"][..., 2:] - detections["boxes"][..., :2])[detections["present"]]
    if not len(sizes) or np.median(sizes.min(1)) < 0.01:
        raise BoxcapError("the detector's boxes are empty or tiny. Check detect.weights.")
    if expect_objects and (best := detections["scores"].max()) < _CONFIDENT:
        raise BoxcapError(
            f"the detector's best score on {len(detections)} COCO images is {best:.2f}. "
            "Check detect.weights and detect.size."
        )


def check_features(name: str, features: np.ndarray) -> None:
    if not np.ptp(features.astype(np.float32), axis=0).any():
        raise BoxcapError(f"{name} is the same for every input. Check its weights.")


def _vision(
    params: Params, manifest: Manifest, pictures: list[Picture], device: torch.device
) -> tuple[list[Cost], dict[str, Store]]:
    scale = len(manifest.images) / len(pictures)
    found, colour = no_detections(len(pictures)), params.extract.mask_colour or manifest.mean_colour
    costs, stores = [], {}
    if params.detects:
        detector = Detector(params.detect, device)
        found, seconds = _timed(lambda: detector(list(map(detector.prepare, pictures))), device)
        check_boxes(found, expect_objects=params.data["source"].startswith("coco"))
        costs.append(("detect", seconds * scale, found.nbytes * scale))
    for name in params.used_sets:
        encoder = {**params.encoder(name), "mean_colour": colour}
        extractor = load_extractor(encoder, device)
        frames = list(map(extractor.prepare, pictures, found, strict=True))
        extractor(frames[:1], found[:1])  # This prepares the blank frame and the filters.
        records, seconds = _timed(partial(extractor, frames, found), device)
        for part in set(extractor.PARTS) - {"geometry"}:  # A grid's is always the same.
            check_features(f"{name}.{part}", records[part])
        if extractor.GROUNDED:  # It is not timed: for a few words, loading would be all of it.
            check_features(f"{name}'s word vector", extractor.embed(encoder, _WORDS, device))
        costs.append((f"extract {name}", seconds * scale, records.nbytes * scale))
        stores[name] = Store([records], {})
    return costs, stores


def _training(
    params: Params, train: list[Example], stores: dict[str, Store], device: torch.device
) -> Iterator[Cost]:
    texts = (text for example in train for text in example.captions.values())
    vocabulary = Vocabulary.count(texts, params.tokenise)
    max_words = params.tokenise.max_words
    tokens = Tokens.encode(train, vocabulary, max_words)
    for system in params.systems.values():
        settings = recipe(params.train, system)
        features = FeatureView(stores[system.features], system, device)
        rows = [n % len(features.store) for n in range(len(train))]
        vectors = np.zeros((len(vocabulary) - len(SPECIAL), features.widths[0]))
        given = TrainingData(
            features, rows, tokens, vocabulary, vectors, max_words, synthetic=False
        )
        trainers = {f"train {system.system}": (row := new_trainer(system, settings, given, seed=0))}
        if system.judge and (judge := judge_trainer(system.judge, row, given, seed=0)):
            trainers[f"train {system.system}'s judge"] = judge
        for what, trainer in trainers.items():
            decoder, runs = trainer.decoder, len(params.seeds)
            decoder.set_statistics(*features.statistics(range(len(features.store))))
            trainer.advance(range(1))
            _, seconds = _timed(partial(trainer.advance, range(_STEPS)), device)
            BeamSearch(decoder.eval(), params.decode.beam, 3)(*features[[0]])
            size = sum(weight.nbytes for weight in decoder.parameters())
            yield what, seconds / _STEPS * trainer.settings.max_steps * runs, size * runs


def trial(params: Params) -> str:
    folder = Path("manifests", params.name)
    manifest, train = Manifest.load(folder / "images.json"), load_split(folder / "train.json")
    source = open_source(data_settings(params.data), folder, home())
    with claim_device() as device:
        sample = manifest.images[:: len(manifest.images) // 8 or 1][:8]
        pictures = [decode(source.read_checked(image), salvage=True) for image in sample]
        costs, stores = _vision(params, manifest, pictures, device)
        training = list(_training(params, train, stores, device))
    if shutil.which("java"):  # A cluster's nodes need none.
        answers = references(train[:8])
        score_all({0: Task(answers, [(image, texts[0]) for image, texts in answers.items()])})
    # A checkpoint is three times its model, and is written beside the one before.
    needed = sum(size for *_, size in costs + training) + 6 * max(size for *_, size in training)
    if needed > (free := shutil.disk_usage(".").free):
        raise BoxcapError(
            f"this run needs {needed / 1e9:.1f} GB, and the disk has {free / 1e9:.1f} GB free. "
            "Free some space, or run fewer systems."
        )
    rows = [(what, seconds / 60, size / 1e9) for what, seconds, size in costs + training]
    rows.append(("all", sum(row[1] for row in rows), needed / 1e9))
    unit = "one CPU core" if device.type == "cpu" else "one GPU"
    return f"Preflight passed on {len(pictures)} images. Expect on {unit}:\n" + tabulate(
        rows, ("Stage", "Minutes", "GB"), floatfmt=".1f"
    )
