"""Killed runs, edits during a run, two runs at once and a full disk."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
import torch
from project import TRAIN, kill

from boxcap.errors import one_message

LONG = TRAIN | {"max_steps": 300, "eval_every": 50, "patience": 99}
MODEL = "models/demo/nic-0/model.safetensors"
FORCE = ("dvc", "repro", "--force", "--single-item")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("stage", "output"), [("detect", "boxes/demo"), ("extract", "features/demo/regions")]
)
def test_a_killed_stage_keeps_its_finished_shards(project, built, stage, output):
    process = project.start(*FORCE, stage, BOXCAP_CORES="1")
    (shard,) = project.wait_for(f".work/{stage}/*/0*.npy", process)
    kill(process)
    assert not (project / output).exists()
    inode = shard.stat().st_ino
    os.link(shard, project / "kept")
    process = project.start(*FORCE, stage)
    while process.poll() is None:
        assert not shard.exists() or shard.stat().st_ino == inode
        time.sleep(0.05)
    assert process.communicate()[0] and process.returncode == 0
    assert contents(project / output) == contents(built / output)
    assert not list(project.root.glob(f".work/{stage}/*/"))


def test_a_killed_download_leaves_no_output_and_runs_again(project, built):
    process = project.start(*FORCE, "download")
    project.wait_for(".work/download/*/out/data/demo/scenes/*.png", process)
    kill(process)
    assert not (project / "data/demo").exists()
    project.repro("--no-run-cache", "download")
    assert contents(project / "data/demo") == contents(built / "data/demo")


def test_killed_training_resumes_but_never_under_other_params(project):
    stage = "train@demo-row1-0"
    project.set(train=LONG)
    project.repro(stage)
    unbroken = (project / MODEL).read_bytes()

    project.set(train={"lr": 0.001})
    process = project.start(*FORCE, stage)
    (other,) = project.wait_for(".work/train/*/checkpoint.pt", process)
    kill(process)
    other.rename(other.with_suffix(".was"))
    other.write_bytes(b"reading this would crash")

    project.set(train=LONG)
    process = project.start(*FORCE, stage)
    while len(project.wait_for(".work/train/*/checkpoint.pt", process)) < 2:
        time.sleep(0.01)
    kill(process)
    assert not (project / MODEL).exists()
    project.run(*FORCE, stage)
    assert (project / MODEL).read_bytes() == unbroken


@pytest.mark.parametrize(
    "edit", [("src/boxcap/models/nic.py",), ("params.yaml", "dropout: 0.5", "dropout: 0.4")]
)
def test_an_edit_during_a_run_never_poisons_the_cache(project, edit):
    project.set(train=LONG)
    before = contents(project / ".dvc/cache/runs"), (project / "dvc.lock").read_text()
    process = project.start("dvc", "repro", "train@demo-row1-0")
    project.wait_for(".work/train/*/checkpoint.pt", process)
    os.killpg(process.pid, signal.SIGSTOP)
    project.edit(*edit)
    os.killpg(process.pid, signal.SIGCONT)
    assert "changed while `train nic-0` ran" in process.communicate()[0]
    assert process.returncode
    assert not (project / MODEL).exists()
    assert (contents(project / ".dvc/cache/runs"), (project / "dvc.lock").read_text()) == before


def test_two_repros_at_once_and_an_orphan_corrupt_nothing(project, built):
    stage = "train@demo-row1-0"
    first = project.start(*FORCE, stage)
    project.wait_for(".work/train/*/", first)
    first.kill()  # Only DVC dies. Its stage lives on beside the next two.
    first.wait()
    others = [project.start(*FORCE, stage) for _ in range(2)]
    outputs = [process.communicate()[0] for process in (first, *others)]
    assert any(process.returncode == 0 for process in others), outputs
    assert (project / MODEL).read_bytes() == (built / MODEL).read_bytes()
    assert stage not in json.loads(project.run("dvc", "status", "--json"))


def test_missing_java_stops_a_long_stage_before_it_starts(project, tmp_path):
    java = tmp_path / "bin/java"
    java.parent.mkdir()
    java.write_text("#!/bin/sh\necho no runtime >&2; exit 3\n")
    java.chmod(0o755)
    path = f"{java.parent}:{project.run('sh', '-c', 'echo $PATH').strip()}"
    assert "exited with status 3: no runtime" in project.run(
        *FORCE, "detect", fails=True, PATH=path
    )
    assert not list(project.root.glob(".work/detect/*/"))


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_disk_is_one_message_even_inside_torch():
    full = Path("/dev/full").open("wb", buffering=0)  # noqa: SIM115
    with full, pytest.raises(SystemExit, match="the disk is full"), one_message():
        torch.save(torch.zeros(10_000), full)
