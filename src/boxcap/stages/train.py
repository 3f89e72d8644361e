"""Train one system with one seed, and keep the checkpoint with the best validation CIDEr."""

from pathlib import Path

from boxcap.data.dataset import load_split
from boxcap.data.manifest import Manifest
from boxcap.data.tokens import Tokens
from boxcap.data.vocabulary import Vocabulary, words
from boxcap.files import link_tree, read_json, write_json
from boxcap.models.settings import System
from boxcap.pipeline.stage import Stage
from boxcap.provenance import provenance
from boxcap.training.settings import recipe
from boxcap.vision.store import Store


def run(stage: Stage) -> None:
    (made,) = stage.fan_out(["trained"])
    link_tree(made / "model", stage.output("models/*/*"))
    record = read_json(made / "record.json")
    write_json(stage.output("curves/*/*"), record, indent=1)
    ending = "still rising at train.max_steps" if record["hit_cap"] else "then a plateau"
    print(f"{stage.run}: best validation CIDEr at step {record['best_step']}, {ending}")


def job(stage: Stage, name: str, target: Path) -> None:
    import torch

    from boxcap.decoding.beam import BeamSearch
    from boxcap.hardware import claim_device
    from boxcap.models.base import Spec
    from boxcap.models.folder import Model, build_decoder
    from boxcap.scoring.cider import Cider
    from boxcap.training.features import Features
    from boxcap.training.loop import Trainer, best_point, on_plateau

    system, seed = System.parse(stage.row), stage.item["seed"]
    settings = recipe(stage.node.params["train"], system)
    max_words = stage.node.params["tokenise.max_words"]
    manifest = Manifest.load(stage.input("images.json"))
    store = Store.open(stage.input("features/*/*"))
    vocabulary = Vocabulary.load(stage.input("tokens/*") / "vocabulary.txt")
    tokens = Tokens.load(stage.input("tokens/*") / "train.safetensors")
    val = load_split(stage.input("val.json"))
    cider = Cider([[" ".join(words(text)) for text in e.captions.values()] for e in val])

    with claim_device() as device:
        features = Features(store, system, device)
        features.keep_on_device()
        torch.manual_seed(seed)
        sizes = features.widths, features.slots, len(vocabulary), settings.hidden
        spec = Spec(*sizes, settings.dropout, settings.attention_penalty, system.variant)
        decoder = build_decoder(system.decoder, spec).to(device)

        def validate() -> float:
            search = BeamSearch(decoder, settings.beam, max_words)
            found = search.over(features, manifest.rows("val"))
            return float(cider.per_image([vocabulary.decode(h.words) for h in found]).mean())

        trainer = Trainer(decoder, features, manifest.rows("train"), tokens, settings, seed)
        curve = trainer.fit(validate, stage.work / "checkpoint.pt", stage.run)
        hardware = f"CPU ({torch.backends.cpu.get_cpu_capability()})"
        if device.type == "cuda":
            hardware = torch.cuda.get_device_name(device)

    best = best_point(curve)
    facts = store.encoder, max_words, manifest.synthetic, best.val_cider
    Model(decoder.cpu(), vocabulary, system, *facts).save(target / "model")
    record = {
        "best_step": best.step,
        "hit_cap": not on_plateau(curve, settings.patience),
        "curve": [point._asdict() for point in curve],
        "provenance": provenance(hardware),
    }
    write_json(target / "record.json", record)
