"""An experiment that boxcap 0.1.0 itself makes and runs, upgraded."""

import io
import json
import re
import signal
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing

import pytest
from project import ROOT, TRAIN, Project, tiny_detr, tiny_vgg

import boxcap
from boxcap.upgrading.own_code import with_mended_imports

RELEASE = "83acbcf"
GRU = {"system": "gru", "decoder": "gru", "features": "pooled", "parts": ["peaks"]}
SLURM = "workflow/profiles/slurm/config.yaml"
# It runs the upgrade, and sends itself a signal before its nth change to a file's name.
INTERRUPTED = """
import os, sys
from boxcap.cli import main
left, number = map(int, sys.argv[1:])
def hook(event, arguments):
    global left
    if event in ("os.rename", "os.remove") and (left := left - 1) == 0:
        os.kill(os.getpid(), number)
sys.argv[1:] = ["upgrade"]
sys.addaudithook(hook)
main()
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def old(release, tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("old"), str(release / "src")
    Project(folder).run(sys.executable, "-m", "boxcap", "init", "mine", PYTHONPATH=source)
    project = Project(folder / "mine")
    page = (release / "docs/extending.md").read_text()
    for path, code in re.findall(r"Write `(src/.*?)`.*?```python\n(.*?)```", page, re.S):
        project.write(path, code)
    project.write("src/boxcap/models/cells.py", "from torch.nn import GRUCell\n")
    project.edit("src/boxcap/models/gru.py", "nn.GRUCell", "GRUCell")
    project.edit("src/boxcap/models/gru.py", "class Gru", "from .cells import GRUCell\nclass Gru")
    project.edit("src/boxcap/models/lrcn.py")
    project.edit(SLURM, "gpu: 1", "slurm_partition: mine")
    params = project.params()
    project.set(
        systems=[GRU],
        features={"regions": {}, "pooled": {}},
        data={"source": "scenes", "seed": 0, "train": 12, "val": 4, "test": 8},
        tokenise={"min_count": 2},
        detect={**params["detect"], "size": 64, **tiny_detr(folder / "detr")},
        extract=tiny_vgg(folder / "vgg"),
        train=TRAIN,
        report={"resamples": 200},
    )
    project.run("dvc", "repro")
    project.write("data/demo/notes.txt", "mine")
    project.commit()
    return project


def runs(project):
    with closing(sqlite3.connect(project / "mlflow.db")) as store:
        return set(
            store.execute("select run_uuid, name from runs where lifecycle_stage = 'active'")
        )


def tree(project):
    files = (path for path in project.root.glob("[!.]*/**/*") if path.is_file())
    files = [*files, *project.root.glob("*.yaml"), *project.root.glob("*.lock")]
    return {p.relative_to(project.root): p.read_bytes() for p in files if p.suffix != ".pyc"}


def test_the_released_results_open_as_a_frame(release):
    folder = release / "results/coco-mini"
    scores = boxcap.read_scores(folder).query("system == 'm-rnn' and seed == 1 and split == 'val'")
    expected = json.loads((folder / "metrics.json").read_text())["m-rnn-1"]["val"]["METEOR"]
    assert scores.query("metric == 'METEOR'")["score"].item() == expected


def test_an_upgrade_loses_nothing_and_extracts_nothing(old, tmp_path):
    project = old.copy(tmp_path / "copy")
    assert "boxcap upgrade" in project.run("boxcap", "sweep", "train.lr=1", fails=True)
    assert "boxcap upgrade" in project.run("boxcap", "table")
    said = project.run("boxcap", "upgrade")
    assert "will retrain gru-0" in said
    assert re.findall(r"You edited (\S+)\.", said) == ["src/boxcap/models/lrcn.py", SLURM]
    assert [path.name for path in project.root.glob("src/**/*.*")] == ["lrcn.py"]
    assert "mine" in (project / SLURM).read_text()
    assert [path.name for path in project.root.glob("data/demo/*")] == ["notes.txt"]
    assert "up to date" in project.run("boxcap", "upgrade")

    expected = old.read("results/demo/captions/gru-0.json")[-1]["caption"]
    photo, pooled = "manifests/demo/scenes/0024.png", project.pooled()
    caption = project.run("boxcap", "caption", "--model", "models/demo/gru-0", photo)
    assert caption == f"{photo}\t{expected}\n"
    project.repro()
    assert project.pooled() == pooled == 3 * 24
    assert runs(project) >= runs(old)
    for file in ("models/demo/gru-0/model.safetensors", "results/demo/table1.csv"):
        assert (project / "before-upgrade" / file).read_bytes() == (old / file).read_bytes()
    project.run("boxcap", "audit")


def test_an_upgrade_that_is_interrupted_again_and_again_ends_the_same(old, tmp_path):
    whole, broken = old.copy(tmp_path / "whole"), old.copy(tmp_path / "broken")
    whole.run("boxcap", "upgrade")
    signals = signal.SIGINT, signal.SIGKILL, signal.SIGTERM, signal.SIGHUP
    for changes, number in zip((1, 6, 20, 60), signals, strict=True):
        broken.run(sys.executable, "-c", INTERRUPTED, changes, int(number), fails=True)
    assert "boxcap upgrade" in broken.run("boxcap", "plan", fails=True)
    broken.run("boxcap", "upgrade")
    assert tree(broken) == tree(whole)
    assert broken.pooled() == whole.pooled()


def test_features_of_code_that_was_edited_since_are_not_kept(old, tmp_path):
    project = old.copy(tmp_path / "copy")
    project.edit("src/boxcap/vision/sets/pooled.py", "amax", "mean")
    assert "features/demo/pooled is stale" in project.run("boxcap", "upgrade")
    assert project.pooled() == 2 * 24


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("from .base import A  # é", "from boxcap.models.base import A  # é"),
        ("from boxcap.models.base import (A,\n B)", None),
        ("from boxcap.util import f", "from decoders.util import f"),
        ("from boxcap import util, files", "from decoders import util; from boxcap import files"),
        ("import boxcap.util\nboxcap.util.f()", "import decoders.util\ndecoders.util.f()"),
    ],
)
def test_a_moved_files_imports_are_mended(before, after):
    mended = with_mended_imports(before.encode(), "src/boxcap/models/a.py", ["src/boxcap/util.py"])
    assert mended.decode() == (after or before)
