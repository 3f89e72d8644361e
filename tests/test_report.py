"""The tables, the frame and the figures, from generated scores."""

import io
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import boxcap
from benchmarks import page as generated
from boxcap.commands.table import differences
from boxcap.errors import BoxcapError
from boxcap.files import write_text
from boxcap.reporting.charts import direct_parents, learning_curves
from boxcap.reporting.claims import claims
from boxcap.reporting.document import Table
from boxcap.reporting.figures import attention_figure
from boxcap.reporting.latex import latex
from boxcap.reporting.results import Results, Run
from boxcap.reporting.tables import derived_files, tables
from boxcap.scoring.intervals import Seeds, estimate
from boxcap.scoring.metrics import METRICS

ODD = r"[a]_b & 50% #1 $x^2$ {~} \input{x} <|> --y"


def some(*names, images=200, **options):
    return generated.experiment(
        images, {name: generated.SYSTEMS[name] for name in names}, **options
    )


def saved(evidence, folder):
    evidence.results.save(folder)
    for name, text in derived_files(evidence).items():
        write_text(folder / name, text)
    return folder


def seeds(evidence, system):
    return np.array([evidence.scored[Run(system, n), "test", "caption"].ciders for n in range(3)])


def pdf_text(path):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    return subprocess.check_output(["pdftotext", "-layout", path, "-"], text=True)


def test_gaps_are_to_the_chosen_baseline_and_the_claims_stay_the_papers():
    evidence = some("paper", "soft-attention", "plus", "a_b", baseline="plus")
    pool = Seeds.pooled(seeds(evidence, name) for name in ("paper", "soft-attention", "plus"))
    gap = estimate(seeds(evidence, "a_b")[:1], seeds(evidence, "plus"), pool)
    assert evidence.test.gaps["a_b"] == pytest.approx((gap.value, *gap.interval(3)))
    files = derived_files(evidence)
    assert "CIDEr gap to plus" in files["table1.md"]
    assert "plus, on the same references" in files["references.csv"]
    (claim,) = claims(evidence)
    lead = estimate(seeds(evidence, "paper"), seeds(evidence, "soft-attention"), pool)
    (row,) = pd.read_csv(io.StringIO(files["claims.csv"])).to_dict("records")
    assert list(row) == ["claim", "system", "against", "lead", "low", "high", "verdict"]
    expected = [claim.number, "paper", "soft-attention", lead.value, *lead.interval(), "supported"]
    assert list(row.values()) == pytest.approx(expected, abs=1e-3)
    with pytest.raises(BoxcapError, match=r"report\.baseline is 'nic'\. Use paper"):
        some("paper", baseline="nic")


def test_a_claim_appears_only_with_its_rows_and_is_whole_only_with_all():
    assert claims(some("nic", "deepvs")) == claims(some("paper", "plus")) == []
    (claim,) = claims(some("paper", "deepvs"))
    assert (claim.number, claim.readings["paper"].verdict) == (2, "partly supported")
    assert "nic" not in derived_files(some("paper", "deepvs"))["claims.md"]


def test_each_reading_of_the_paper_is_held_against_its_own_ablations():
    names = "paper", "paper-detector", "objects-only", "detector-only", "att"
    evidence = generated.experiment(20, dict.fromkeys(names, generated.SYSTEMS["paper"]))
    pairs = [
        (claim.number, *pair) for claim in claims(evidence) for *pair, _ in claim.comparisons()
    ]
    assert pairs == [
        (3, "paper", "objects-only"),
        (3, "paper-detector", "detector-only"),
        (4, "paper", "att"),
        (4, "paper-detector", "att"),
    ]


@pytest.mark.parametrize("rows", [["paper"], ["a_b"], ["nic", "a_b"]])
def test_one_row_or_no_baseline_still_gives_every_file(rows, tmp_path):
    evidence = some(*rows, images=2)
    files = derived_files(evidence)
    assert files["table1.csv"].splitlines()[0] == ",".join(["system", *METRICS])
    assert "gap" not in files["table1.md"]
    assert not re.search(r"\bnan\b", "".join(files.values()))
    generated.write(tmp_path, evidence)
    assert {file.name for file in tmp_path.iterdir()} == {"index.html", "curves.pdf", "gaps.pdf"}


def test_saved_results_give_the_same_files_whatever_order_they_were_scored_in(tmp_path):
    evidence = some("paper", "nic", "a_b")
    loaded = Results.load(saved(evidence, tmp_path))
    assert loaded.captions == evidence.results.captions
    assert list(loaded.curves) == loaded.runs[:6]
    assert loaded.curves[Run("nic", 2)][3] == pytest.approx(
        evidence.results.curves[Run("nic", 2)][3]
    )
    again = replace(evidence, results=loaded, scored=dict(reversed(evidence.scored.items())))
    assert derived_files(again) == derived_files(evidence)


def test_the_users_frame_holds_every_score(tmp_path):
    evidence = some("paper", "a_b")
    scores = boxcap.read_scores(saved(evidence, tmp_path))
    assert list(scores) == ["system", "seed", "split", "metric", "image", "score"]
    test = scores.query("split == 'test'")
    table = pd.read_csv(tmp_path / "table1.csv", index_col="system")
    means = test.groupby(["system", "metric"])["score"].mean().unstack()
    np.testing.assert_allclose(means.loc[table.index, table.columns], table, atol=1e-3)
    one = test.query("system == 'paper' and seed == 2 and image == 17")
    assert one["score"].item() == pytest.approx(seeds(evidence, "paper")[2, 17], abs=1e-3)
    assert set(scores.query("system == 'a_b'")["split"]) == {"test"}


def test_a_loss_that_holds_the_penalty_says_so():
    results = some("paper", images=2).results
    assert "penalty" not in learning_curves(results)[1].label
    for point in results.curves[Run("paper", 0)]:
        del point["nll"]
    assert "penalty" in learning_curves(results)[1].label


def test_other_measures_count_repeats_and_copies():
    evidence = some("nic", images=4, seeds=[0])
    evidence.dataset["train"][0].captions[0], copy = "the dog and the cat", "THE DOG AND THE CAT."
    for result, text in zip(
        evidence.results.captions[Run("nic", 0), "test"],
        ["x y x", "x y x", "a a", copy],
        strict=True,
    ):
        result["caption"] = text
    nic, human = tables(evidence)["measures"].rows
    assert nic[2:6] == ["75.0", "25.0", "3.2", "50.0"]
    people = [text.split() for e in evidence.dataset["test"] for text in e.captions.values()]
    assert (human[0], human[4]) == ("human", f"{np.mean(list(map(len, people))):.1f}")


def test_an_image_named_like_a_formula_stays_text():
    evidence = some("nic", images=2)
    evidence.dataset["test"][0].id = "=1+1"
    for (_, split), results in evidence.results.captions.items():
        results[0]["image_id"] = "=1+1" if split == "test" else results[0]["image_id"]
    images = pd.read_csv(io.StringIO(derived_files(evidence)["image-ciders.csv"]))
    assert images.query("split == 'test'")["image"].tolist() == ["'=1+1", "1"]


def test_the_diagram_drops_only_the_arrows_that_others_imply():
    dag = {"a": [], "b": ["a"], "c": ["a"], "d": ["a", "b", "c"], "e": ["a", "d"]}
    assert direct_parents(dag) == {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"], "e": ["d"]}


def test_the_table_command_names_what_changed():
    old, new = "system,CIDEr\n007,1.0\nNA,2.0\n", "system,CIDEr\n007,3.5\nmine,2.0\n"
    assert differences(old, old) == "This equals the committed table."
    assert differences(new, "") == "No table of this name is committed."
    assert re.search(r"007 +\+2\.5\nNew: mine\nNot run: NA$", differences(new, old))


def test_figure_2_names_each_words_heaviest_region(tmp_path):
    picture, box = Image.new("L", (30, 300)), [0.1, 0.2, 0.5, 0.6]
    words, weights = ["$a$", "dog"], [[0.25, 0.75], [0.9, 0.1]]
    attention_figure(tmp_path / "a.pdf", picture, [box], [box, [0, 0, 1, 1]], words, weights)
    assert re.search(r"\$a\$ +dog\s+whole image, 75% +box 1, 90%", pdf_text(tmp_path / "a.pdf"))
    attention_figure(tmp_path / "b.pdf", picture, [], [], words, [])
    assert pdf_text(tmp_path / "b.pdf").split() == words


def test_every_table_and_figure_compiles_in_a_paper_of_two_columns(tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    evidence = generated.experiment(200, source="coco")
    saved(evidence, tmp_path), generated.write(tmp_path, evidence)
    boxes = generated.boxes_of(1)[0]
    picture = Image.new("RGB", (64, 48), "grey")
    attention_figure(tmp_path / "words.pdf", picture, boxes, boxes, ["a_b"] * 5, np.eye(5))
    write_text(tmp_path / "odd.tex", latex(Table(ODD, ["x", ODD], [[ODD, "-1.0"]] * 2, [ODD]), ODD))
    tables = sorted(tmp_path.rglob("*.tex"))
    assert [file.read_text().count(r"\begin{tabular}") for file in tables] == [1] * 7
    lines = [
        r"\documentclass[twocolumn]{article}\usepackage[margin=0.75in]{geometry}",
        r"\usepackage{booktabs,graphicx}\begin{document}",
        *(rf"\input{{{file.relative_to(tmp_path)}}}" for file in tables),
        *(rf"\par\noindent\includegraphics{{{name}}}" for name in ("gaps", "words")),
        r"\begin{figure*}\includegraphics{curves}\end{figure*}\end{document}",
    ]
    (tmp_path / "paper.tex").write_text("\n".join(lines))
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout
    assert len(set(re.findall(r"newlabel\{(tab:.*?)\}", (tmp_path / "paper.aux").read_text()))) == 7

    table1, test = (tmp_path / "table1.tex").read_text(), evidence.test
    assert rf"\textbf{{{test.intervals['plus'].value:.1f} $\pm$" in table1
    assert r"a\_b (not trained here) &" in table1
    text = pdf_text(tmp_path / "paper.pdf")
    assert f"\N{MINUS SIGN}{-test.gaps['deepvs'].value:.1f} worse" in text
    assert "50% #1" in text
    assert "Validation CIDEr" in text
