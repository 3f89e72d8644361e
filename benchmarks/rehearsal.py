"""Run the pipeline at full COCO's size, and at a tenth of it, on generated data.

Tiny images stand in for COCO's, and random numbers for `extract`'s and `embed`'s output and for the
judge's pretrained weights. Every other stage is the real one, with the paper's sizes, but `plus`
draws few samples. It prints each stage's time and private memory.
"""

import argparse
import shutil
import sys
import tempfile
from contextlib import chdir
from itertools import batched
from pathlib import Path

import numpy as np
from tabulate import tabulate

from benchmarks import inputs
from benchmarks.archives import data_params, serving, write_archives
from benchmarks.processes import watch
from boxcap.commands import init
from boxcap.data.vocabulary import SPECIAL, Vocabulary
from boxcap.files import copy_files, read_json, write_json
from boxcap.pipeline.graph import resolve
from boxcap.pipeline.params import PARAMS
from boxcap.pipeline.presets import from_text, overlay, plain, switch, to_text
from boxcap.stages.keys import model_key
from boxcap.vision.pool import Pool, word_keys, write_shard, write_unused

SPLITS = {"train": 82_783, "restval": 30_504, "val": 5000, "test": 5000}
STEPS = {"paper": 200, "soft-attention": 200, "plus": 200}
JUDGE_STEPS, CONSENSUS = 20, {"samples": 4, "judged": 2}
SETS = {
    "regions": (6, {"obj": 4096, "loc": 4096, "detector": 1024, "geometry": 5}),
    "grid": (196, {"conv5": 512}),
    "siglip": (10, {"siglip": 768, "geometry": 5}),
}
MOST_MEMORY, SPARE_DISK = 4e9, 8e9
MOST_GROWTH = 15  # Linear is 10.


def write_store(name, images):
    slots, widths = SETS[name]
    block = inputs.features(np.random.default_rng(0), 256, slots, **widths)
    if images * block.itemsize + SPARE_DISK > shutil.disk_usage(".").free:
        return False
    pool, keys = Pool(name), word_keys(list(map(str, range(images))))
    pool.folder.mkdir(parents=True)
    for shard in batched(keys, 4096):
        batches = (block[: len(shard) - at] for at in range(0, len(shard), len(block)))
        write_shard(pool.shard_for(shard), shard, batches)
    pool.assemble(Path("features/coco", name), keys, {"set": name})
    return True


def write_word_vectors(path):
    count = len(Vocabulary.load(Path("tokens/coco/vocabulary.txt"))) - len(SPECIAL)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, np.random.default_rng(0).normal(size=(count, 768)).astype(np.float16))


def share_model(outs, kept):
    """Decoding takes time for each word, so every size decodes with the first size's model."""
    for out in map(Path, outs):
        if (kept / out).exists():
            (kept / out).copy(out)
        else:
            copy_files([out], kept)
    # The report holds a run's record to its model and its features.
    model, curve = Path(outs[0]).parent, Path(outs[-1])
    store = Path("features/coco", read_json(model / "model.json")["system"]["features"])
    write_json(curve, read_json(curve) | {"key": model_key(model, store)})


def rehearse(scale, models):
    """In an empty working folder. Yields each stage's name and its cost."""
    sizes = [round(scale * size) for size in SPLITS.values()]
    ids = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    write_archives(Path("host"), dict(zip(SPLITS, map(np.ndarray.tolist, ids), strict=True)))
    init.run(Path(), None, None)
    systems = [
        name for name, set_ in zip(STEPS, SETS, strict=True) if write_store(set_, sum(sizes))
    ]
    if "paper" not in systems:
        sys.exit("The rehearsal needs 24 GB of disk, or 49 GB with the grid.")
    switch("coco", systems, None, discard=False)
    params = from_text(PARAMS.read_text())
    for name, row in params["systems"].items():
        row["train"]["max_steps"] = max(1, round(scale * STEPS[name]))
    if plus := params["systems"].get("plus"):
        epochs = JUDGE_STEPS * 50 / (5 * sum(SPLITS[name] for name in ("train", "restval")))
        inputs.gpt2(weights := Path("gpt2"), inputs.WORDS, n_layer=6)  # distilgpt2's size
        plus["judge"] = inputs.pinned(weights) | {"batch": 50, "epochs": epochs}
        overlay(params["decode"], {"consensus": CONSENSUS})
    write_unused(Path("boxes/coco"))
    with serving(Path("host").absolute()) as url:
        overlay(params, {"data": data_params(Path("host"), url)})
        params["decode"]["compare_beams"] = {}
        PARAMS.write_text(to_text(params))
        for node in resolve(plain(params)).values():
            if node.name == "embed@coco-siglip":
                write_word_vectors(Path(node.outs[0]))
            elif node.kind not in ("detect", "extract"):
                yield node.name, watch(["sh", "-c", node.cmd])
            if node.kind == "train":
                share_model(node.outs, models)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.rehearsal", description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".work"), help="for up to 49 GB")
    folder = parser.parse_args().folder.absolute()
    folder.mkdir(exist_ok=True)
    costs = {1: {}, 0.1: {}}
    with tempfile.TemporaryDirectory(dir=folder) as models:
        for scale, found in costs.items():
            with tempfile.TemporaryDirectory(dir=folder) as scratch, chdir(scratch):
                for title, (seconds, memory) in rehearse(scale, Path(models)):
                    print(
                        f"{scale:.0%} {title}: {seconds:.0f} s, {memory / 1e9:.1f} GB", flush=True
                    )
                    found[title] = seconds, memory
    rows = [
        (title, costs[0.1][title][0], seconds, seconds / costs[0.1][title][0], memory / 1e9)
        for title, (seconds, memory) in costs[1].items()
    ]
    header = ("Stage", "A tenth, s", "Full, s", "Growth", "Private memory, GB")
    print(tabulate(rows, header, "pipe", floatfmt=".1f"))
    if over := [r[0] for r in rows if r[3] > MOST_GROWTH or r[4] * 1e9 > MOST_MEMORY]:
        sys.exit(f"Too slow or too large: {', '.join(over)}")


main()
