"""What each step of `plus`'s search gains on val, and what it costs. It never reads the test split.

Run it in an experiment where `plus` is trained.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from tabulate import tabulate

from boxcap.data.dataset import load_split, references
from boxcap.data.manifest import Manifest
from boxcap.data.repeats import repeats_content
from boxcap.decoding.consensus import search_for
from boxcap.hardware import claim_device
from boxcap.models.folder import Model
from boxcap.models.view import FeatureView
from boxcap.pipeline.params import read_params, validate
from boxcap.scoring.metrics import Task, score_all
from boxcap.vision.store import Store


def levers(model, decode):
    def with_(**changes):
        changes = decode.consensus.vote(judge=True)._asdict() | changes
        return decode.model_copy(update={"consensus": decode.consensus.model_copy(update=changes)})

    alone = replace(model, judge=None, system=model.system.model_copy(update={"judge": None}))
    return {
        "Beam search": (replace(alone, neighbours=None), decode),
        "Consensus among its samples": (alone, with_(neighbours=0)),
        "Similar images' captions vote too": (alone, with_()),
        "No clumsy sample": (model, with_(judged=1)),
        "The judge picks: `plus`": (model, decode),
    }


def with_gain(ciders, before):
    """The mean, and the gain with its standard error over the same images."""
    if before is None:
        return f"{ciders.mean():.1f}"
    gaps = ciders - before
    return f"{ciders.mean():.1f} ({gaps.mean():+.1f} ± {gaps.std(ddof=1) / len(gaps) ** 0.5:.1f})"


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.levers", description=__doc__)
    parser.add_argument("--show", type=int, default=10, help="captions, drawn with seed 0")
    show, params = parser.parse_args().show, validate(read_params())
    folder = Path("manifests", params.name)
    manifest, answers = (
        Manifest.load(folder / "images.json"),
        references(load_split(folder / "val.json")),
    )
    rows, table, last = manifest.rows("val"), [], None
    with claim_device() as device:
        trained = Model.load(Path("models", params.name, f"plus-{params.seeds[0]}"), device)
        store = Store.open(Path("features", params.name, trained.system.features))
        features = FeatureView(store, trained.system, device)
        for title, (model, decode) in levers(trained, params.decode).items():
            start, found = time.process_time(), search_for(model, decode).over(features, rows)
            texts = [model.vocabulary.decode(best.words) for best in found]
            cost = 1000 * (time.process_time() - start) / len(rows)
            scored = score_all({0: Task(answers, list(zip(answers, texts, strict=True)))})[0]
            cider, last = with_gain(np.array(scored.ciders), last), np.array(scored.ciders)
            repeats = 100 * np.mean([repeats_content(text.split()) for text in texts])
            others = scored.scores["BLEU-4"], scored.scores["METEOR"], repeats, cost
            table.append([title, cider, *others])
    header = "Lever", "Val CIDEr", "BLEU-4", "METEOR", "Repeat a word, %", "ms an image"
    print(tabulate(table, header, "pipe", floatfmt=".1f"))
    by_file = sorted(zip((manifest.images[row].file for row in rows), texts, strict=True))
    for n in np.random.default_rng(0).permutation(len(rows))[:show]:
        print(*by_file[n], sep="\t")


main()
