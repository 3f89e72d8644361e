"""Time the report page in Chromium, on a generated experiment: python -m benchmarks.page"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from boxcap.data.dataset import Example
from boxcap.data.images import decode
from boxcap.data.vocabulary import Vocabulary
from boxcap.reporting.evidence import Evidence, reference_tasks, run_tasks
from boxcap.reporting.page import THUMBNAIL, Attention, show, write_report
from boxcap.reporting.results import Results, runs_of
from boxcap.scoring.metrics import METRICS, Scored

COMMITTED = Path(__file__).parent.parent / "results/coco-mini"
SHAPES = [(400, 300), (300, 400), (400, 400), (400, 267), (400, 40), (40, 400), (400, 1), (16, 12)]
DAG = {
    "plan": [],
    "download": ["plan"],
    "tokenise": ["plan", "download"],
    "detect": ["plan", "download"],
    "extract": ["plan", "download", "detect"],
    "embed": ["plan", "tokenise"],
    "select": ["plan", "extract", "embed"],
    "train": ["plan", "tokenise", "select"],
    "decode": ["plan", "select", "train"],
    "score": ["plan", "download", "decode"],
    "report": ["plan", "extract", "train", "decode", "score"],
    "log": ["report"],
}


def _row(decoder="attention_lstm", features="regions", **more):
    return {"decoder": decoder, "features": features, "parts": ["obj"], **more}


# Each row, and the mean of its generated CIDEr.
SYSTEMS = {
    "paper": (_row(), 60),
    "paper-detector": (_row(), 69),
    "objects-only": (_row(), 52),
    "centred-mask": (_row(), 60),
    "whole-image": (_row(slots="last"), 50),
    "jin": (_row(), 59),
    "soft-attention": (_row(features="grid"), 51),
    "hard-attention": (_row(features="grid", variant="hard"), 49),
    "att": (_row("att", slots="last"), 74),
    "nic": (_row("nic", slots="last"), 60),
    "deepvs": (_row("deepvs", slots="last"), 42),
    "m-rnn": (_row("m_rnn", slots="last"), 59),
    "lrcn": (_row("lrcn", slots="last"), 61),
    "plus": (_row("grounded", "siglip", consensus=True), 115),
    "a_b": ({"captions": "theirs/a_b.json"}, 80),
}


def _sentences(rng):
    words = np.array((COMMITTED / "vocabulary.txt").read_text().split()[2:])
    zipf = 1 / np.arange(1, len(words) + 1)
    while True:
        for drawn in rng.choice(words, (1000, 14), p=zipf / zipf.sum()).tolist():
            yield " ".join(drawn[: rng.integers(8, 15)])


def experiment(images=1088, systems=SYSTEMS, seeds=(0, 1, 2), source="coco-mini", **report):
    """Random captions and scores. Nothing is trained or scored."""
    rng = np.random.default_rng(0)
    sentences, numbers = _sentences(rng), iter(range(10**9))
    params = {
        "name": "generated",
        "seeds": list(seeds),
        "systems": {name: row for name, (row, _) in systems.items()},
        "data": {"source": source},
        "features": {"regions": {}, "grid": {"cells": 7}, "siglip": {"backbone": "siglip2"}},
        "report": {"att_margin": 5, **report},
    }
    dataset = {}
    for split, count in {"train": 50, "val": 20, "test": images}.items():
        dataset[split] = [
            Example(
                n, f"{split}/{n:06}.jpg", split, {next(numbers): next(sentences) for _ in range(5)}
            )
            for n in range(count)
        ]
    captions, curves, records = {}, {}, {}
    for run in runs_of(params):
        row, level = systems[run.system]
        for split in ["test"] if "captions" in row else ["val", "test"]:
            captions[run, split] = [
                {"image_id": e.id, "caption": next(sentences)} for e in dataset[split]
            ]
        if "captions" in row:
            captions[run, "test"] = captions[run._replace(seed=seeds[0]), "test"]
            continue
        curves[run] = []
        for step in range(125, 2501, 125):
            nll = 20 + 900 / step**0.7 + rng.random()
            cider = level * (1 - 60 / step) + rng.normal(0, 2)
            penalty = 40 * (row["features"] == "grid")
            curves[run].append(
                {"step": step, "loss": nll + penalty, "nll": nll, "val_cider": cider}
            )
        records[str(run)] = {"best_step": 2500, "commit": "0" * 40, "hardware": "none"}
    split = {name: [e.id for e in examples] for name, examples in dataset.items()}
    references = {"constant": 0}
    results = Results(
        params, split, Vocabulary([]), captions, curves, references, {"runs": records}, {}
    )

    scored = {}
    for key, task in (
        run_tasks(results, dataset) | dict(reference_tasks(results, dataset))
    ).items():
        run, *rest = key
        row, level = systems.get(run.system, ({}, 30))
        ciders = rng.gamma(4, level / 4, len(task.captions))
        scores = {
            name: ciders.mean() / 6 + 60 / n + rng.random() for n, name in enumerate(METRICS, 1)
        }
        scored[key] = Scored(scores | {"CIDEr": ciders.mean()}, ciders.tolist())
        if "captions" in row:
            scored[key] = scored[run._replace(seed=seeds[0]), *rest]
    return Evidence(results, dataset, scored)


def boxes_of(images):
    """(images, 5, 4)"""
    corners = np.sort(np.random.default_rng(1).random((images, 5, 2, 2)), axis=2)
    return corners.reshape(images, 5, 4)


def attention_of(evidence):
    rng, results = np.random.default_rng(2), evidence.results
    images = len(evidence.dataset["test"])
    cells = np.array([[x, y, x + 1, y + 1] for y in range(7) for x in range(7)]) / 7
    boxes = np.concatenate([boxes_of(images), np.tile([0, 0, 1, 1], (images, 1, 1))], 1)
    attention = {}
    for run in results.runs[:: len(results.params["seeds"])]:
        row = results.params["systems"][run.system]
        if "captions" not in row and "slots" not in row:
            regions = np.tile(cells, (images, 1, 1)) if row["features"] == "grid" else boxes
            ends = np.cumsum([len(r["caption"].split()) for r in results.captions[run, "test"]])
            shares = (100 * rng.dirichlet([0.4] * regions.shape[1], ends[-1])).round().astype(int)
            attention[run.system] = Attention(
                regions, [w.tolist() for w in np.split(shares, ends[:-1])]
            )
    return attention


def write(folder, evidence, attention=None, photos=()):
    """`photos` are shown in turn. Without any, noise of every shape is."""
    rng = np.random.default_rng(3)
    noise = (Image.fromarray(rng.integers(256, size=(24, 32, 3), dtype=np.uint8)) for _ in SHAPES)
    encoded = [
        show(one, []) for one in photos or map(Image.Image.resize, noise, SHAPES, strict=True)
    ]
    dot = Image.new("RGB", (1, 1))
    pictures = (
        encoded[n % len(encoded)]._replace(boxes=show(dot, boxes).boxes)
        for n, boxes in enumerate(boxes_of(len(evidence.dataset["test"])))
    )
    attention = attention_of(evidence) if attention is None else attention
    write_report(folder, evidence, pictures, attention, (120, 115, 105), DAG)
    return (folder / "index.html").as_uri()


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def launch_chromium(playwright):
    """Playwright itself turns off background networking, updates and sync."""
    flags = ["--disable-gpu", "--disable-quic"]
    return playwright.chromium.launch(executable_path=find_chromium(), args=flags)


NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
_CHANGE = f"""([name, value]) => {{
  const field = document.forms.controls.elements[name];
  field.value = value;
  field.dispatchEvent(new Event("input", {{ bubbles: true }}));
  return {NEXT_FRAME};
}}"""
_QUERIES = ("m", "man", '"a man"', "000123", "no-such-word", "dog table", "")


def measure(browser, address):
    """Opening, the slowest search and the slowest order, each until its frame is drawn.

    Each is in milliseconds: of the clock, and of the page's thread, which a load hardly changes.
    """
    tab = browser.new_context(offline=True).new_page()
    tools = tab.context.new_cdp_session(tab)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy():
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return next(one["value"] for one in metrics if one["name"] == "TaskDuration")

    def timed(work, *arguments):
        before, start = busy(), time.perf_counter()
        work(*arguments)
        return 1000 * np.array([time.perf_counter() - start, busy() - before])

    opened = timed(lambda: (tab.goto(f"{address}#gallery"), tab.evaluate(NEXT_FRAME)))
    assert tab.locator(".card").count() == 20
    searches = [timed(tab.evaluate, _CHANGE, ["q", query]) for query in _QUERIES]
    orders = [timed(tab.evaluate, _CHANGE, ["order", o]) for o in ("best", "worst", "differ")]
    tab.context.close()
    return opened, np.max(searches, 0), np.max(orders, 0)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.page", description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[1088, 5000])
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs, for a true size")
    parser.add_argument("--tries", type=int, default=3, help="their median is shown")
    options = parser.parse_args()
    if not find_chromium():
        parser.error("this needs Chromium on the PATH")
    files = sorted(options.photos.glob("*.jpg"))[:200] if options.photos else []
    photos = [decode(file.read_bytes(), side=THUMBNAIL).pixels for file in files]
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        browser, folder = launch_chromium(playwright), Path(name)
        for images in options.images:
            evidence = experiment(images)
            attention, start = attention_of(evidence), time.process_time()
            address = write(folder, evidence, attention, photos)
            written, size = time.process_time() - start, (folder / "index.html").stat().st_size
            print(f"{images} pictures: {size / 1e6:.1f} MB, written in {written:.1f} s of CPU")
            tries = np.median([measure(browser, address) for _ in range(options.tries)], 0)
            for step, (clock, thread) in zip(("open", "search", "order"), tries, strict=True):
                print(f"  {step:<7}{clock:6.0f} ms, {thread:.0f} ms of the page's CPU", flush=True)


if __name__ == "__main__":
    main()
