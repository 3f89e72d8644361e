"""What reruns when, and what is never lost, through real DVC."""

import math
import re
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from project import Project

from benchmarks import inputs

AFTER_TRAINING = {
    f"{kind}@demo-{split}" for kind in ("decode", "score") for split in ("val", "test")
}
AFTER_TRAINING.add("report@demo")


def test_a_second_repro_runs_nothing(project):
    assert project.repro() == []
    assert project.run("git", "status", "--porcelain") == ""
    assert "This equals the committed table" in project.run("boxcap", "table")
    assert "paper-0.test.CIDEr" in project.run("dvc", "metrics", "show")
    project.run("dvc", "plots", "show")
    assert "val_cider" in (project / "dvc_plots/index.html").read_text()
    assert not list(project.root.glob("**/*.py"))


def test_in_a_checkout_a_comment_reruns_nothing_and_a_statement_fails_the_audit(project):
    project.as_checkout()
    for file in project.root.glob("src/**/*.py"):
        file.write_text(f"# A comment\n{file.read_text()}")
    assert project.repro() == []
    project.edit("src/boxcap/models/nic.py")
    assert "`train nic`: boxcap.models.nic changed" in project.run("boxcap", "audit", fails=True)
    ran = project.repro("report")
    assert ran[0] == "train@demo-nic-0"
    assert set(ran[1:]) <= AFTER_TRAINING
    project.run("boxcap", "audit")


def test_changing_the_beam_reruns_only_decode_and_later_stages(project):
    project.set(decode={"beam": 1})
    assert project.repro("decode@demo-val") == ["decode@demo-val"]
    results = project.read("captions/demo/val/paper-0.json")
    assert all(result["caption"] == result["beam-1"] for result in results)


def test_one_systems_rate_can_be_set_by_name(project):
    output = project.run("dvc", "exp", "run", "-S", "systems.nic.train.lr=0.03", "train")
    assert re.findall(r"Running stage '(train.*)'", output) == ["train@demo-nic-0"]
    assert project.read("curves/demo/nic-0.json")["curve"][0]["lr"] == pytest.approx(
        0.03 * (1 + math.cos(math.pi * 19 / 60)) / 2
    )


def test_moving_or_removing_a_row_trains_nothing_and_a_users_files_stay(project):
    mine = ["data/demo/a", "results/demo/a", "results/demo/captions/a.json", "reports/demo/a"]
    mine += ["models/demo/nic-0/a", "captions/demo/test/a", "scores/demo/val/a", "tokens/demo/a"]
    rows = project.params()["systems"]
    project.set(systems=dict(reversed([*rows.items()])))
    assert project.repro("report") == ["report@demo"]
    for path in mine:
        project.write(path, "mine")
    project.set(systems={"nic": rows["nic"]})
    project.repro("--force", "report")
    assert not list(project.root.glob("results/demo/**/paper*"))
    assert "paper" not in (project / "results/demo/table1.csv").read_text()
    assert all((project / path).read_text() == "mine" for path in mine)
    project.run("boxcap", "audit")


def test_two_runs_with_one_seed_give_the_same_weights_and_captions(project, built):
    shutil.rmtree(project / "captions")
    stages = ["train@demo-paper-0", "decode@demo-test"]
    assert project.repro("--force", "--single-item", *stages, BOXCAP_CORES="1") == stages
    for file in ("models/demo/paper-0/model.safetensors", "captions/demo/test/paper-0.json"):
        assert (project / file).read_bytes() == (built / file).read_bytes()


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda p: p.set(train={"learning_rate": 1}), "train.learning_rate is not a known key"),
        (lambda p: p.write("features/demo/regions/notes", "mine"), "did not write: notes"),
    ],
)
def test_even_a_forced_run_stops_before_anything_is_deleted(project, harm, message):
    def outputs():
        return sorted(project.root.glob("[!.]*/demo/**/*"))

    harm(project)
    before = outputs()
    assert message in project.run("dvc", "repro", "--force", fails=True)
    assert outputs() == before


def test_work_on_an_image_is_done_once(built, tmp_path):
    photos, rng = tmp_path / "photos", np.random.default_rng(0)
    photos.mkdir()

    def write(count, text="a dog"):
        for n in range(count):
            if not (photos / f"{n}.jpg").exists():
                inputs.picture(rng, (40, 30)).save(photos / f"{n}.jpg")
        (tmp_path / "c.csv").write_text("".join(f"{n}.jpg,{text}\n" for n in range(count)))

    def manifest():
        project.repro("extract@pets-regions")
        images = project.read("manifests/pets/images.json")["images"]
        return {image["file"]: image for image in images}

    write(20)
    project = Project.create(
        tmp_path / "pets", "--images", photos, "--captions", tmp_path / "c.csv"
    )
    tiny = built.params()
    project.set(detect=tiny["detect"], extract={"weights": tiny["extract"]["weights"]})
    first = manifest()
    assert project.pooled() == 2 * 20

    shutil.rmtree(project / ".work")  # as in a clone that pulled the features
    write(24, "a cat")
    inputs.picture(rng, (40, 30)).save(photos / "3.jpg")
    second = manifest()
    assert [file for file in first if first[file] != second[file]] == ["3.jpg"]
    assert project.pooled() == 2 * 25
    assert len(list(project.root.glob(".work/pool/*"))) == 2

    project.set(data={**project.params()["data"], "seed": 5})
    assert manifest() != second
    assert project.pooled() == 2 * 25
    (photos / "4.jpg").unlink()
    assert 'line 5: no image "4.jpg"' in project.run("dvc", "repro", fails=True)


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
    assert clone.repro("report") == []
