"""Gather the runs into `results/NAME/`, and write the tables and the page."""

from typing import Any

from boxcap.data.dataset import Dataset, load_dataset
from boxcap.data.images import decode
from boxcap.data.manifest import Manifest
from boxcap.data.settings import data_settings
from boxcap.data.source import Source
from boxcap.data.sources import open_source
from boxcap.data.vocabulary import Vocabulary
from boxcap.files import hash_file, home, read_json, write_text
from boxcap.parallel import prefetched
from boxcap.pipeline.graph import outline
from boxcap.pipeline.outputs import LISTING, write_listing
from boxcap.pipeline.stage import Stage
from boxcap.provenance import revision
from boxcap.reporting.evidence import Evidence, reference_tasks
from boxcap.reporting.page import THUMBNAIL, Attention, Shown, show, write_report
from boxcap.reporting.probe import probe
from boxcap.reporting.references import choose_references
from boxcap.reporting.results import Results, captions_hash, runs_of
from boxcap.reporting.tables import derived_files
from boxcap.scoring.metrics import Scored, score_all
from boxcap.stages.keys import check_chain
from boxcap.vision.extraction import no_detections
from boxcap.vision.store import Store


def _source(stage: Stage) -> Source:
    return open_source(data_settings(stage.params["data"]), stage.reads["manifest"], home())


def _gather(stage: Stage, dataset: Dataset) -> tuple[Results, dict[str, Any]]:
    """The results, and the attention of each system's first seed."""
    params, reads, runs = stage.params, stage.reads, runs_of(stage.params)
    captions, attention, records = {}, {}, {}
    for run in runs:
        record, name = (
            read_json(reads["curves"] / f"{run}.json"),
            params["systems"][run.system].get("features"),
        )
        store = reads["features"] / name if name else None
        check_chain(str(run), record["key"], store, reads["captions"], reads["scores"])
        for split in ("val", "test") if store else ["test"]:
            captions[run, split] = read_json(reads["captions"] / split / f"{run}.json")
        if store:
            records[run] = record
        weights = [result.pop("attention", None) for result in captions[run, "test"]]
        if run.seed == params["seeds"][0] and weights[0]:
            attention[run.system] = weights
    provenance: dict[str, Any] = {
        "sha256": {
            "images": hash_file(reads["manifest"] / "images.json"),
            "captions": captions_hash(dataset),
            "detector": params["detect"]["weights"]["sha256"],
            "vgg16": params["extract"]["weights"]["sha256"],
        },
        "backbones": {name: own for name, own in params["features"].items() if "backbone" in own},
        "report": revision(),
        "runs": {
            str(run): {"best_step": r["best_step"], "hit_cap": r["hit_cap"], **r["provenance"]}
            for run, r in records.items()
        },
    }
    manifest = Manifest.load(reads["manifest"] / "images.json")
    if params["data"]["source"] == "flickr8k":
        sizes = {look.size for look in map(_source(stage).look, dataset["test"][:50])}
        provenance |= {"squashed_to": sizes.pop()} if len(sizes) == 1 else {}
    rows = params["systems"].values()
    used = {row.get("features") for row in rows} & {"regions", "centred"}
    opened = {name: Store.open(reads["features"] / name) for name in used}
    stores = {name: store for name, store in opened.items() if store.encoder["set"] == name}
    masks = any("loc" in row.get("parts", ()) for row in rows)
    vocabulary = Vocabulary.load(reads["vocabulary"])
    results = Results(
        params=params,
        split={split: [e.id for e in examples] for split, examples in dataset.items()},
        vocabulary=vocabulary,
        captions=captions,
        curves={run: record["curve"] for run, record in records.items()},
        references=choose_references(dataset, vocabulary, stores.get("regions")),
        provenance=provenance,
        plans={path.stem: read_json(path) for path in sorted(reads["plans"].glob("[!.]*.json"))},
        probe=probe(stores, manifest) if masks else {},
    )
    return results, attention


def _attention(stage: Stage, system: str, weights: Any, rows: list[int]) -> Attention:
    store = Store.open(stage.reads["features"] / stage.params["systems"][system]["features"])
    return Attention(store.read("boxes", rows)[:, -len(weights[0][0]) :], weights)


def _write_report(stage: Stage, evidence: Evidence, weights: dict[str, Any]) -> None:
    params, reads = stage.params, stage.reads
    manifest, boxes = Manifest.load(reads["manifest"] / "images.json"), Store.open(reads["boxes"])
    source, rows = _source(stage), manifest.rows("test")
    source.fetch([manifest.images[row].file for row in rows])

    def shown(row: int) -> Shown:
        picture = decode(source.read_checked(manifest.images[row]), salvage=True, side=THUMBNAIL)
        found = (boxes.records([row]) if boxes else no_detections(1))[0]
        return show(picture.pixels, found["boxes"][found["present"]])

    blank = params["extract"].get("mask_colour") or manifest.mean_colour
    attention = {system: _attention(stage, system, own, rows) for system, own in weights.items()}
    pictures = prefetched(shown, rows)
    write_report(stage.writes["report"], evidence, pictures, attention, blank, outline(params))


def run(stage: Stage) -> None:
    dataset, folder = load_dataset(stage.reads["manifest"]), stage.writes["results"]
    results, attention = _gather(stage, dataset)
    scored = score_all(dict(reference_tasks(results, dataset)))
    for run, split in results.captions:
        saved = read_json(stage.reads["scores"] / split / f"{run}.json")
        scored |= {(run, split, key): Scored(**scores) for key, scores in saved.items()}
    evidence = Evidence(results, dataset, scored)
    results.save(folder)
    for name, text in derived_files(evidence).items():
        write_text(folder / name, text)
    write_listing(folder)
    _write_report(stage, evidence, attention)
    (folder / LISTING).copy_into(stage.writes["report"])
