"""Table 1 and the tables that go with it."""

from pathlib import Path
from typing import Any

import pandas as pd

from boxcap.data.layouts import Layout, states_relation
from boxcap.data.repeats import repeats_content
from boxcap.data.words import words
from boxcap.files import json_text
from boxcap.reporting.claims import Claim, claims, claims_csv, method
from boxcap.reporting.comparison import cells
from boxcap.reporting.document import Table, markdown
from boxcap.reporting.evidence import ON_OTHERS, Evidence
from boxcap.reporting.frame import IMAGE_CIDER, IMAGE_FILE, csv_text, image_file, means, select
from boxcap.reporting.latex import latex
from boxcap.reporting.probe import probe_table
from boxcap.reporting.results import Results, Run
from boxcap.reporting.systems import OUTSIDE, caveats
from boxcap.scoring.metrics import METRICS

_TABLE_1 = "Table 1, measured"
_BENCHMARKS = {"coco": "COCO", "flickr8k": "Flickr8k"}  # by `data.source`


def size_of_test(results: Results) -> str:
    synthetic = results.params["data"]["source"] == "scenes"
    return (
        f"{len(results.split['test']):,} {'synthetic test scenes' if synthetic else 'test images'}"
    )


def _table1(evidence: Evidence) -> Table:
    results, records = evidence.results, evidence.results.provenance["runs"]
    capped = [run.system for run in results.runs if records.get(str(run), {}).get("hit_cap")]
    marks = dict.fromkeys(capped, " (cap)") | dict.fromkeys(results.outside, f" ({OUTSIDE})")
    seeds = len(results.params["seeds"])
    notes = [
        f"Means and standard deviations over {seeds} seeds. Intervals count images and seeds."
        if seeds > 1
        else "One seed, so the intervals count only the choice of test images."
    ]
    if capped:
        notes.append("(cap): training reached its last step before a plateau.")
    if results.vocabulary.unspaced:
        notes.append("These captions have no spaces between words, so the scores count characters.")
    if results.outside and seeds > 1:
        notes.append(f"A row that was {OUTSIDE} is one run.")
    for system in results.systems:
        if found := caveats(results.params, system):
            notes.append(f"{system} {', and '.join(found)}.")
    if results.params["data"]["source"] == "coco":
        notes.append(
            "The detector was trained on train2017, which holds most of these test images. That "
            "favours the rows that use boxes: see the other measures' val2017 column."
        )
    if size := results.provenance.get("squashed_to"):
        notes.append("This copy's pictures are all squashed to {}×{}.".format(*size))
    title = f"{_TABLE_1} on {results.params['name']}: {size_of_test(results)}"
    return evidence.test.table(title, notes, marks)


def _reference_scores(evidence: Evidence) -> pd.DataFrame:
    baseline = evidence.scores("test", variant=ON_OTHERS)
    renamed = baseline.assign(system=baseline["system"] + ", on the same references")
    rows = evidence.scores("reference")
    ordered = [select(rows, system=name) for name in ("constant", "consensus", "human")]
    return pd.concat([*ordered, renamed])


def _references(evidence: Evidence) -> Table:
    texts = cells(_reference_scores(evidence), METRICS).rename_axis("Row")
    count = evidence.results.references.get("neighbours")
    meanings = {
        "constant": "the one train caption that scores best on val",
        "consensus": f"the caption that agrees best with those of the {count} nearest train images",
        "human": "each image's first reference, scored on its others",
    }
    note = " ".join(f"{name}: {text}." for name, text in meanings.items() if name in texts.index)
    return Table.of("Reference rows, with no training", texts, [note])


def _plain(caption: str) -> str:
    return " ".join(words(caption, unspaced=True))


def _style(captions: pd.Series[str]) -> dict[str, pd.Series[Any]]:
    split = captions.str.split()
    return {"Words": split.map(len), "Repeat a word, %": 100 * split.map(repeats_content)}


def _without_brevity_penalty(evidence: Evidence) -> pd.DataFrame:
    scores = evidence.scores("test", variant="caption")
    bleus = scores[scores["metric"].isin(["BLEU-1", "BLEU-4"])]
    runs = map(Run, bleus["system"], bleus["seed"], strict=True)
    penalties = [evidence.scored[run, "test", "caption"].brevity_penalty for run in runs]
    return bleus.assign(metric=bleus["metric"] + ", no penalty", score=bleus["score"] / penalties)


def _measures(evidence: Evidence) -> Table:
    results, test = evidence.results, evidence.dataset["test"]
    train = {_plain(t) for e in evidence.dataset["train"] for t in e.captions.values()}
    layouts = {e.id: Layout(*e.facts["layout"]) for e in test if "layout" in e.facts}
    unseen = [e.id for e in test if e.facts.get("in_val2017")]

    written = [
        (*run, r["image_id"], _plain(r["caption"]))
        for run in results.runs
        for r in results.captions[run, "test"]
    ]
    images = evidence.scores("test", variant="caption", metric=IMAGE_CIDER).merge(
        pd.DataFrame(written, columns=["system", "seed", "image", "caption"], dtype=object)
    )
    run = ["system", "seed"]
    each = {
        "Distinct, %": 100 * ~images.duplicated([*run, "caption"]),
        "Copied from train, %": 100 * images["caption"].isin(train),
        **_style(images["caption"]),
    }
    if layouts:
        right = images["caption"].combine(
            images["image"], lambda text, n: states_relation(text, layouts[n])
        )
        each["Relation right, %"] = 100 * right.astype(bool)
    if unseen:
        name = f"CIDEr on the {len(unseen)} in val2017"
        each[name] = images["score"].where(images["image"].isin(unseen))
    by_run = images[run].assign(**each).groupby(run, sort=False, as_index=False).mean()
    val = evidence.scores("val", variant="caption", metric="CIDEr").assign(metric="Val CIDEr")
    people = _style(pd.Series([_plain(text) for e in test for text in e.captions.values()]))
    human = pd.DataFrame(
        {"system": ["human"], "seed": 0} | {k: x.mean() for k, x in people.items()}
    )
    melted = (rows.melt(run, var_name="metric", value_name="score") for rows in (by_run, human))
    scores = pd.concat([*melted, val])
    notes = ["human: all the test references. Repeats leave out 15 English function words."]
    notes += ["No test scene's layout occurs in train or val."] if layouts else []
    shown = [*val["metric"].unique(), *each]
    if results.params["data"]["source"] == "flickr8k":
        scores = pd.concat([scores, _without_brevity_penalty(evidence)])
        shown += [f"BLEU-{n}, no penalty" for n in (1, 4)]
        notes.append("No penalty: BLEU without the brevity penalty, as Xu et al. 2015 report it.")
    return Table.of("Other measures", cells(scores, shown), notes)


def _published(source: str) -> Table:
    quoted = pd.read_csv(Path(__file__).with_name("published.csv"), dtype=str, index_col="system")
    quoted = quoted[quoted["data"] == _BENCHMARKS[source]]
    texts = quoted[list(METRICS)].dropna(axis=1, how="all")
    texts = texts.assign(Source=quoted["original"], Remark=quoted["remark"]).rename_axis("System")
    note = "Quoted at second hand: published.csv says from where. An empty cell had no source."
    return Table.of(f"Published on {_BENCHMARKS[source]}, not measured here", texts, [note])


def tables(evidence: Evidence) -> dict[str, Table]:
    source, probe = evidence.results.params["data"]["source"], evidence.results.probe
    return {
        "table1": _table1(evidence),
        **({"published": _published(source)} if source in _BENCHMARKS else {}),
        "references": _references(evidence),
        "measures": _measures(evidence),
        **({"probe": probe_table(probe)} if probe else {}),
    }


def _one_column(table: Table) -> Table:
    """Table 1 with the three scores that papers quote most, and no spreads."""
    kept = ("System", "BLEU-4", "METEOR", "CIDEr")
    narrow = table.pick([n for n, h in enumerate(table.header) if h in kept or " gap " in h])
    rows = [[cell.partition(" ± ")[0] for cell in row] for row in narrow.rows]
    header = [heading.partition(" to ")[0] for heading in narrow.header]
    against = [f"Gaps are to {h.partition(' to ')[2]}." for h in narrow.header[len(kept) :]]
    notes = [table.notes[0].replace(" and standard deviations", ""), *against, *table.notes[1:]]
    return narrow._replace(header=header, rows=rows, notes=notes)


def _all_claims(evidence: Evidence, found: list[Claim]) -> Table:
    """As one table."""
    name = evidence.results.params["name"]
    rows = [[str(claim.number), *row] for claim in found for row in claim.table.rows]
    notes = [" ".join([f"{claim.table.title}.", *claim.notes]) for claim in found]
    header = ["Claim", *found[0].table.header]
    return Table(f"The paper's claims on {name}", header, rows, [method(evidence), *notes])


def derived_files(evidence: Evidence) -> dict[str, str]:
    """Every file of `results/NAME/` that follows from the captions, by name."""
    results, made, found = evidence.results, tables(evidence), claims(evidence)
    name = results.params["name"]
    written = markdown([table for key, table in made.items() if key != "probe"])
    table1 = made.pop("table1")
    table1 = table1._replace(title=table1.title.replace(_TABLE_1, "Scores"))  # LaTeX numbers it.
    if found:
        made["claims"] = _all_claims(evidence, found)
    opening = method(evidence) if found else "This experiment tests none of them."
    heading = Table(f"The paper's claims on {name}", [], [], [opening])
    probed = [made["probe"]] if "probe" in made else []
    metrics = {
        str(run): {
            split: {
                k: round(x, 3) for k, x in evidence.scored[run, split, "caption"].scores.items()
            }
            for split in ("val", "test")
            if (run, split) in results.captions
        }
        for run in results.runs
    }
    return {
        "table1.csv": csv_text(evidence.test.means.reset_index()),
        "table1.md": written,
        "table1.tex": latex(table1, f"{name}-scores"),
        "references.csv": csv_text(means(_reference_scores(evidence), METRICS).reset_index()),
        "claims.md": markdown([heading, *(claim.table for claim in found), *probed]),
        "claims.csv": claims_csv(found),
        "metrics.json": json_text(metrics, indent=1),
        IMAGE_FILE: image_file(evidence.frame),
        "tables/table1-column.tex": latex(_one_column(table1), f"{name}-column", wide=False),
        **{f"tables/{key}.tex": latex(table, f"{name}-{key}") for key, table in made.items()},
    }
