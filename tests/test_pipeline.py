"""What reruns when, through real DVC."""

import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from imports import ROOT, closure
from project import Project

from boxcap.pipeline.graph import read_yaml, resolve
from boxcap.pipeline.presets import from_text, load_preset, plain
from boxcap.pipeline.status import stale_stages

BY_NAME = ("detect", "extract", "embed", "train", "decode")
RUN = ["train {}", "decode {} val", "decode {} test", "score {} val", "score {} test"]


def stale(project, monkeypatch):
    monkeypatch.chdir(project.root)
    nodes = resolve(plain(project.params()))
    return {nodes[name].title for name in stale_stages(nodes)}


def stages_of(*runs):
    return {"report", "log", *(stage.format(run) for stage in RUN for run in runs)}


@pytest.mark.parametrize("preset", ["coco-mini", "coco"])
def test_each_stage_depends_on_exactly_the_modules_that_it_imports(preset, monkeypatch):
    monkeypatch.chdir(ROOT)
    for node in resolve(plain(load_preset(preset))).values():
        listed = {dep for dep in node.deps if dep.endswith(".py")}
        # A detector, a feature set or a decoder is imported by its name, and listed last.
        by_name = node.deps[-1:] if node.kind in BY_NAME else []
        shared = closure("src/boxcap/vision/annotations.py") if "set" in node.item else set()
        assert listed == closure(f"src/boxcap/stages/{node.kind}.py", *by_name) | shared, node.name


def test_the_library_never_imports_the_pipeline():
    library = ("data", "vision", "models", "training", "decoding", "scoring", "reporting")
    for file in (file for name in library for file in ROOT.glob(f"src/boxcap/{name}/**/*.py")):
        for layer in ("pipeline", "stages", "commands"):
            assert f"boxcap.{layer}" not in file.read_text(), file


def test_a_second_repro_runs_nothing(project):
    assert project.repro() == []
    assert project.run("git", "status", "--porcelain") == ""
    assert "This equals the committed table" in project.run("boxcap", "table")
    assert "paper-0.test.CIDEr" in project.run("dvc", "metrics", "show")
    project.run("dvc", "plots", "show")
    assert "val_cider" in (project / "dvc_plots/index.html").read_text()


def test_changing_the_beam_reruns_only_decode_and_later_stages(project, monkeypatch):
    project.set(decode={"beam": 1})
    trains = {"train paper-0", "train nic-0"}
    assert stale(project, monkeypatch) == stages_of("paper-0", "nic-0") - trains
    assert project.repro("decode@demo-row0-0-val") == ["decode@demo-row0-0-val"]
    results = project.read("captions/demo/val/paper-0.json")
    assert all(result["caption"] == result["beam-1"] for result in results)


def test_changing_the_rate_keeps_the_features(project, monkeypatch):
    project.set(train={"lr": 0.002})
    assert stale(project, monkeypatch) == stages_of("paper-0", "nic-0")


def test_editing_one_decoder_reruns_only_its_row(project, monkeypatch):
    project.edit("src/boxcap/models/nic.py")
    assert stale(project, monkeypatch) == stages_of("nic-0")


def test_adding_a_system_and_a_feature_set_runs_only_the_new_work(project, monkeypatch):
    row = {"system": "soft", "decoder": "attention_lstm", "features": "grid", "parts": ["conv5"]}
    sets = {"regions": {}, "grid": {"cells": 2}}
    project.set(systems=[*project.params()["systems"], row], features=sets)
    assert stale(project, monkeypatch) == stages_of("soft-0") | {"extract grid", "embed grid"}


def test_the_manuals_decoder_and_feature_set_run_as_a_new_row(project):
    page = (ROOT / "docs/extending.md").read_text()
    for path, code in re.findall(r"Write `(src/.*?)`.*?```python\n(.*?)```", page, re.S):
        (project / path).write_text(code)
    added, params = from_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1]), project.params()
    project.set(
        systems=[*params["systems"], *added["systems"]],
        features={**params["features"], **added["features"]},
    )
    ran = project.repro("report")
    shared = {name for name in ran if "-row2-" not in name}
    assert shared == {"extract@demo-pooled", "embed@demo-pooled", "report@demo"}
    assert "\ngru," in (project / "results/demo/table1.csv").read_text()


def test_adding_a_seed_runs_only_that_seed(project, monkeypatch):
    project.set(seeds=[0, 1])
    assert stale(project, monkeypatch) == stages_of("paper-1", "nic-1")


def test_a_removed_row_leaves_the_results_and_a_moved_row_is_not_retrained(project):
    project.set(systems=project.params()["systems"][1:])
    assert project.repro("report") == ["report@demo"]
    assert not list(project.root.glob("results/demo/**/paper*"))
    assert "paper" not in (project / "results/demo/table1.csv").read_text()


def test_two_runs_with_one_seed_give_the_same_weights_and_captions(project, built):
    stages = ["train@demo-row0-0", "decode@demo-row0-0-test"]
    assert project.repro("--force", "--single-item", *stages, BOXCAP_CORES="1") == stages
    for file in ("models/demo/paper-0/model.safetensors", "captions/demo/test/paper-0.json"):
        assert (project / file).read_bytes() == (built / file).read_bytes()


def test_a_wrong_param_stops_before_any_work(project):
    project.set(train={"learning_rate": 1}, data={**project.params()["data"], "seed": 1})
    assert "train.learning_rate is not a known key" in project.run("dvc", "repro", fails=True)
    assert not list(project.root.glob("data/demo/*"))


def logged(project):
    with closing(sqlite3.connect(project / "mlflow.db")) as store:
        names = [name for (name,) in store.execute("select name from runs order by name")]
        query = "select value from metrics natural join runs where name = 'nic-0' and key = ?"
        return names, store.execute(query, ["test.CIDEr"]).fetchall()


def test_mlflow_gets_each_run_once_and_a_deleted_store_is_refilled(project):
    cider = project.read("results/demo/metrics.json")["nic-0"]["test"]["CIDEr"]
    expected = ["nic-0", "paper-0", "table1"], [(cider,)]
    assert project.repro("--force", "--single-item", "log") == ["log@demo"]
    assert logged(project) == expected
    (project / "mlflow.db").unlink()
    assert project.repro() == ["log@demo"]
    assert logged(project) == expected


def test_a_clone_that_pulls_from_a_remote_computes_nothing(project, tmp_path):
    project.run("dvc", "remote", "add", "--default", "shared", tmp_path / "remote")
    project.run("dvc", "push", "--run-cache")
    project.commit()
    project.run("git", "clone", ".", tmp_path / "clone")
    shutil.rmtree(project.root)
    clone = Project(tmp_path / "clone")
    clone.run("dvc", "pull", "--run-cache")
    assert clone.repro() == ["log@demo"]


def test_a_compacted_lock_says_the_same_and_stays_compact(project, monkeypatch):
    lock = project / "dvc.lock"
    data, lines = read_yaml(lock), lock.read_text().count("\n")
    project.run("python", "workflow/compact_lock.py")
    assert not stale(project, monkeypatch)
    assert project.repro("--force", "--single-item", "tokenise") == ["tokenise@demo"]
    assert read_yaml(lock) == data
    assert lock.read_text().count("\n") < 0.7 * lines
