"""`boxcap init`, presets and the wheel."""

import sys

import pytest
from project import ROOT, Project, install_wheel

from boxcap.commands import init
from boxcap.errors import BoxcapError
from boxcap.pipeline.params import read_params, validate
from boxcap.pipeline.presets import load_preset, plain, switch


@pytest.mark.parametrize("name", ["params.yaml", "workflow", ".git"])
def test_init_never_overwrites(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(BoxcapError, match=f"already holds {name}"):
        init.run(tmp_path, None, None)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    init.run(tmp_path, None, None)
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def test_switching_presets_and_back_restores_the_file(fresh):
    before = (fresh / "params.yaml").read_text()
    switch("coco", ["paper", "nic"], [1, 2], discard=False)
    params = read_params()
    assert list(params["systems"]) == ["paper", "nic"]
    assert (params["seeds"], list(params["features"])) == ([1, 2], ["regions"])
    paper = {"hidden": 1000, "momentum": 0.9, "batch": 100, "lr": 0.01, "halve_every": 20_000}
    assert paper.items() <= params["train"].items()
    switch("demo", None, None, discard=False)
    assert (fresh / "params.yaml").read_text() == before


def test_a_row_from_another_preset_keeps_only_the_recipe_that_defines_it(fresh):
    switch(None, ["nic", "plus"], None, discard=False)
    params = read_params()
    nic, plus = (params["systems"][name]["train"] for name in ("nic", "plus"))
    assert (nic, plus["optimiser"], plus["lr"], "max_steps" in plus) == (
        {"lr": None},
        "adamw",
        0.004,
        False,
    )
    assert list(params["features"]) == ["regions", "siglip"]
    switch(None, ["plus"], None, discard=False)
    assert list(read_params()["features"]) == ["siglip"]


def test_a_switch_never_discards_edits_unasked(fresh):
    fresh.set(train={"dropout": 0.1})
    with pytest.raises(BoxcapError, match=r"would lose: train.dropout"):
        switch("coco-mini", None, None, discard=False)
    switch("demo", ["nic"], None, discard=False)
    assert read_params()["train"]["dropout"] == 0.1
    switch("coco-mini", None, None, discard=True)
    assert read_params()["train"]["dropout"] == 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p.update(sytems=[]), "sytems is not a known key"),
        (lambda p: p["decode"].update(beam=0), "decode.beam is 0"),
        (lambda p: p.update(name="../x"), "name is '../x'"),
        (lambda p: p.update(seeds=[0, 0]), "lists 0 twice"),
        (
            lambda p: p["systems"]["paper"].update(decoder="gru"),
            "decoder is 'gru'. Use one of att,",
        ),
        (lambda p: p["systems"]["paper"].update(parts=["conv5"]), "parts is 'conv5'"),
        (
            lambda p: p["systems"]["paper"].update(decoder="grounded"),
            "share a space with the words",
        ),
        (lambda p: p["systems"]["soft-attention"].update(consensus=True), "grid has none"),
        (lambda p: p["features"].pop("grid"), "features is 'grid'"),
    ],
)
def test_a_wrong_param_is_named(change, message):
    params = plain(load_preset("demo", ROOT / "workflow/presets"))
    change(params)
    with pytest.raises(BoxcapError, match=message):
        validate(params)


def test_the_wheel_alone_creates_an_experiment_that_runs(tmp_path):
    outside, wheel = Project(tmp_path), install_wheel(tmp_path)
    outside.run(sys.executable, "-m", "boxcap", "init", "new", **wheel)
    project = Project(tmp_path / "new")
    assert (tmp_path / "site/boxcap/reporting/templates/page.html").exists()
    project.set(data={"source": "scenes", "seed": 0, "train": 9, "val": 2, "test": 2})
    assert project.repro("tokenise", **wheel) == ["download@demo", "tokenise@demo"]
    assert "train@demo-paper-0" in project.run(
        "snakemake", "--dry-run", "--cores", "1", "--summary", **wheel
    )
