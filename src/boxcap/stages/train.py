"""Train one system with one seed."""

from pathlib import Path

import numpy as np

from boxcap.data.dataset import load_split, references
from boxcap.data.manifest import Manifest
from boxcap.data.tokens import Tokens
from boxcap.data.vocabulary import Vocabulary
from boxcap.files import link_tree, read_json, write_json
from boxcap.models.settings import System
from boxcap.pipeline.stage import Claimed, Stage, run_name
from boxcap.provenance import provenance
from boxcap.stages.keys import model_key
from boxcap.training.settings import TrainSettings
from boxcap.vision.store import Store


def run(stage: Stage) -> None:
    made = stage.work / "trained"
    if judge := System.parse(stage.params["system"]).judge:
        judge.fetch()
    stage.spread({made: None}, 1)
    link_tree(made / "model", stage.writes["model"])
    record = read_json(made / "record.json")
    write_json(stage.writes["curve"], record, indent=1)
    ending = ", still rising at train.max_steps" if record["hit_cap"] else ""
    name = run_name(stage.params["system"]["system"], stage.seed)
    print(f"{name}: kept the weights of step {record['best_step']}{ending}")
    if judge and not read_json(made / "model/model.json")["judge"]:
        print(f"{name}: left out the judge, which does not know the captions' language")


def job(stage: Stage, runs: Claimed) -> None:
    for _, target in runs:
        _train(stage, target)


def _train(stage: Stage, target: Path) -> None:
    import torch

    from boxcap.hardware import claim_device
    from boxcap.models.view import FeatureView
    from boxcap.training.fitting import TrainingData, fit_model
    from boxcap.training.loop import CurvePoint

    params, reads = stage.params, stage.reads
    system, settings = System.parse(params["system"]), TrainSettings.parse(params["train"])
    manifest, store = Manifest.load(reads["images"]), Store.open(reads["features"])
    tokens = Tokens.load(reads["tokens"] / "train.safetensors")
    language = tokens, Vocabulary.load(reads["tokens"] / "vocabulary.txt"), np.load(reads["words"])
    answers = references(load_split(reads["val"]))
    val = dict(zip(manifest.rows("val"), answers.values(), strict=True))

    with claim_device() as device:
        features, rows = FeatureView(store, system, device), manifest.rows("train")
        features.keep_on_device()
        given = TrainingData(features, rows, *language, params["max_words"], manifest.synthetic)
        checkpoint, share = stage.work / "checkpoint.pt", stage.recorder()

        def show(curve: list[CurvePoint], done: bool = False) -> None:
            share([point._asdict() for point in curve], done)

        model, trainer = fit_model(system, settings, given, val, stage.seed, checkpoint, show)
        show(trainer.curve, done=True)
        hardware = f"CPU ({torch.backends.cpu.get_cpu_capability()})"
        if device.type == "cuda":
            hardware = torch.cuda.get_device_name(device)

    model.save(target / "model")
    record = {
        "best_step": trainer.kept.step,
        "hit_cap": settings.stops_early and not trainer.on_plateau,
        "curve": [point._asdict() for point in trainer.curve],
        "provenance": provenance(hardware) | {"training": stage.work.name},
        "key": model_key(target / "model", reads["features"]),
    }
    write_json(target / "record.json", record)
