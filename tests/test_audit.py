import json
import re

import pytest
from project import Project

from boxcap.commands import audit
from boxcap.data.dataset import load_split
from boxcap.data.vocabulary import words

CAPTIONS = "results/demo/captions/paper-0.json"


@pytest.fixture
def clone(built, tmp_path):
    """It has no images, features or models."""
    built.run("git", "clone", ".", tmp_path / "clone")
    return Project(tmp_path / "clone")


def change(project, path, how):
    value = project.read(path)
    how(value)
    (project / path).unlink()
    (project / path).write_text(json.dumps(value))


def other_digit(project, path, pattern):
    found = re.search(pattern, (project / path).read_text())[0]
    project.edit(path, found, f"{found[:-1]}{(int(found[-1]) + 1) % 10}")


def test_an_untouched_clone_passes(clone):
    *lines, last = clone.run("boxcap", "audit").splitlines()
    assert len(lines) == 9
    assert all(line.startswith("ok") for line in lines)
    assert re.fullmatch("Shown: the tables follow.* Not shown: that this code wrote.*", last)


TAMPERING = {
    "table1.csv, line": lambda p: other_digit(p, "results/demo/table1.csv", r"paper,\d+\.\d\d"),
    "table1.md, line": lambda p: other_digit(p, "results/demo/table1.md", r"\| nic.*?\d\.\d"),
    "table1.tex, line": lambda p: other_digit(p, "results/demo/table1.tex", r"\nnic.*?\d\.\d"),
    "table1.csv, line 2": lambda p: change(p, CAPTIONS, lambda c: c[0].update(caption="a " * 9)),
    "covers exactly.*1 images have no caption": lambda p: change(p, CAPTIONS, list.pop),
    "splits are disjoint.*train differs": lambda p: change(
        p, "results/demo/split.json", lambda s: s["train"].append(s["test"].pop())
    ),
    "vocabulary.*zebra": lambda p: p.edit("results/demo/vocabulary.txt", "\n", "\nzebra\n"),
    "params have changed.*`decode val`: systems.nic.decode.beam": lambda p: p.set(
        decode={"beam": 2}
    ),
    "params have changed.*`train paper`: train.lr in the results": lambda p: p.edit(
        "results/demo/params.yaml", "lr: 0.05", "lr: 0.01"
    ),
    "code has changed since: `train nic`": lambda p: p.write(
        "decoders/nic.py", "from boxcap.models.nic import VARIANTS"
    ),
    "dvc.lock: results/demo is not what": lambda p: p.edit(
        "results/demo/curves/nic-0.csv", new="0\n"
    ),
    "`train@demo-nic-0` read another plans": lambda p: change(
        p, "results/demo/plans.json", lambda plans: plans["train-nic"]["code"].clear()
    ),
}


@pytest.mark.parametrize("failure", TAMPERING)
def test_tampering_fails_the_audit(clone, monkeypatch, capsys, failure):
    TAMPERING[failure](clone)
    monkeypatch.chdir(clone.root)
    assert audit.run(None, None) == 1
    assert re.search(f"(?m)^FAIL.*{failure}", capsys.readouterr().out)


def test_a_rerun_passes(clone):
    said = clone.run("boxcap", "audit", "--rerun", "nic-0")
    assert "8 of 8 captions are the same" in said
    assert "a rebuild gives the scores of nic-0" in said
    assert clone.run("git", "status", "--porcelain") == ""


def test_a_forged_second_seed_is_flagged_and_fails_its_rerun(project):
    project.set(seeds=[0, 1], systems={"nic": project.params()["systems"]["nic"]})
    project.repro("score")
    test = load_split(project / "manifests/demo/test.json")
    known = set((project / "tokens/demo/vocabulary.txt").read_text().split())

    def cheat(results):
        for result, example in zip(results, test, strict=True):
            reference = words(next(iter(example.captions.values())))
            result["caption"] = " ".join(word for word in reference if word in known)

    change(project, "captions/demo/test/nic-1.json", cheat)
    project.run("dvc", "commit", "--force", "decode@demo-test")
    project.repro("report")
    (flagged,) = re.findall("(?m)^FAIL.*", project.run("boxcap", "audit", fails=True))
    assert re.search("no run stands out.*--rerun nic-1 settles it", flagged)
    (failed,) = re.findall(
        "(?m)^FAIL.*", project.run("boxcap", "audit", "--rerun", "nic", fails=True)
    )
    assert re.fullmatch("FAIL +nic follows from the code: nic-1: .*", failed)
