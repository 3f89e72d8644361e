"""Killed runs, edits during a run, two runs at once and a full disk."""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest
import torch
from project import TRAIN, kill

from boxcap.errors import one_message
from boxcap.pipeline.lockfile import keep_whole

LONG = TRAIN | {"max_steps": 300, "eval_every": 50, "patience": 99}
MODEL = "models/demo/nic-0/model.safetensors"
STAGE = "train@demo-nic-0"
FORCE = ("dvc", "repro", "--force", "--single-item")
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_killed_stage_keeps_its_finished_shards(project, built):
    shutil.rmtree(project / ".work")
    process = project.start(*FORCE, "detect", BOXCAP_CORES="1")
    shard, *_ = project.wait_for(".work/pool/*/[!.]*.npy", process)
    kill(process)
    assert not (project / "boxes/demo").exists()
    os.link(shard, project / "kept")
    project.run(*FORCE, "detect")
    assert shard.samefile(project / "kept")
    assert contents(project / "boxes/demo") == contents(built / "boxes/demo")
    assert not list(project.root.glob(".work/detect/*/"))


def test_a_killed_download_leaves_no_output_and_runs_again(project, built):
    process = project.start(*FORCE, "download")
    project.wait_for(".work/download/*/out/**/scenes/*.png", process)
    kill(process)
    assert not (project / "manifests/demo").exists()
    project.repro("--no-run-cache", "download")
    assert contents(project / "manifests/demo") == contents(built / "manifests/demo")


def test_killed_training_resumes_but_never_under_other_params(project):
    project.set(train=LONG)
    project.repro(STAGE)
    unbroken = (project / MODEL).read_bytes()

    project.set(train={"lr": 0.001})
    process = project.start(*FORCE, STAGE)
    (other,) = project.wait_for(".work/train/*/checkpoint.pt", process)
    kill(process)
    other.write_bytes(b"reading this would crash")

    project.set(train=LONG)
    process = project.start(*FORCE, STAGE)
    while len(project.wait_for(".work/train/*/checkpoint.pt", process)) < 2:
        time.sleep(0.01)
    kill(process)
    assert not (project / MODEL).exists()
    project.run(*FORCE, STAGE)
    assert (project / MODEL).read_bytes() == unbroken


@pytest.mark.parametrize("edit", [("helper.py",), ("params.yaml", "dropout: 0.5", "dropout: 0.4")])
def test_an_edit_during_a_run_never_poisons_the_cache(project, edit):
    project.write("helper.py", "from boxcap.models.nic import VARIANTS\n")
    project.write("decoders/nic.py", "from helper import VARIANTS\n")
    project.set(train=LONG)
    process = project.start("dvc", "repro", STAGE)
    project.wait_for(".work/train/*/checkpoint.pt", process)
    os.killpg(process.pid, signal.SIGSTOP)
    before = contents(project / ".dvc/cache/runs"), (project / "dvc.lock").read_text()
    project.edit(*edit)
    os.killpg(process.pid, signal.SIGCONT)
    assert "changed while `train nic-0` ran" in process.communicate()[0]
    assert process.returncode
    assert not (project / MODEL).exists()
    assert (contents(project / ".dvc/cache/runs"), (project / "dvc.lock").read_text()) == before


def test_two_repros_at_once_and_an_orphan_corrupt_nothing(project, built):
    first = project.start(*FORCE, STAGE)
    project.wait_for(".work/train/*/", first)
    first.kill()  # Only DVC dies. Its stage lives on beside the next two.
    first.wait()
    others = [project.start(*FORCE, STAGE) for _ in range(2)]
    outputs = [process.communicate()[0] for process in (first, *others)]
    assert any(process.returncode == 0 for process in others), outputs
    assert (project / MODEL).read_bytes() == (built / MODEL).read_bytes()
    assert project.repro(STAGE) == []


def test_a_lock_that_is_cut_anywhere_is_restored(project, monkeypatch):
    monkeypatch.chdir(project.root)
    lock = project / "dvc.lock"
    whole = lock.read_text()
    assert not keep_whole()
    ends = [n + 1 for n, character in enumerate(whole[:-1]) if character == "\n"]
    for end in [0, *ends[::13], ends[-1], *range(5, len(whole), 997)]:
        lock.write_text(whole[:end])
        assert keep_whole()
        assert lock.read_text() == whole


@pytest.mark.parametrize(
    ("number", "command"),
    [
        *zip(
            SIGNALS,
            ["boxcap repair", "boxcap preset", "boxcap table", "snakemake -nc1"],
            strict=True,
        )
    ],
)
def test_a_signal_while_dvc_writes_its_lock_loses_nothing(project, number, command):
    lock = project / "dvc.lock"
    whole = lock.read_text()
    process = project.start("dvc", "repro")
    while lock.stat().st_size == len(whole):
        if process.poll() is not None:  # The moment was missed.
            process.communicate()
            process = project.start("dvc", "repro")
    os.killpg(process.pid, number)
    process.communicate()
    project.run(*command.split())
    assert lock.read_text() == whole


def test_repair_mends_the_list_of_files_in_use_that_a_kill_left_empty(project):
    (project / ".dvc/tmp/rwlock").write_text("")
    project.run("boxcap", "repair")
    assert project.repro() == []


def test_a_reader_that_stops_early_causes_no_message(project):
    assert project.run("bash", "-c", "{ boxcap table | true; } 2>&1") == ""


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_while_a_sweep_starts_a_point_leaves_the_tree_alone(project, number):
    def state():
        asked = ("diff HEAD", "status --porcelain", "stash list", "for-each-ref")
        return [project.run("git", *words.split()) for words in asked]

    project.edit("params.yaml", "dropout: 0.5", "dropout: 0.4")
    before = state()
    process = project.start("boxcap", "sweep", "train.lr=0.02", "--systems", "nic")
    project.wait_for(".work/sweeps/*/sweep-*/.git/refs/exps", process)
    os.killpg(process.pid, number)
    process.communicate()
    assert process.returncode
    assert state() == before


def test_missing_java_stops_the_pipeline_before_it_starts(project, tmp_path):
    java = tmp_path / "bin/java"
    java.parent.mkdir()
    java.write_text("#!/bin/sh\necho no runtime >&2; exit 3\n")
    java.chmod(0o755)
    path = f"{java.parent}:{project.run('sh', '-c', 'echo $PATH').strip()}"
    output = project.run("dvc", "repro", "--force", fails=True, PATH=path)
    assert "exited with status 3: no runtime" in output
    assert "Running stage 'download" not in output


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_disk_is_one_message_even_inside_torch():
    full = Path("/dev/full").open("wb", buffering=0)  # noqa: SIM115
    with full, pytest.raises(SystemExit, match="the disk is full"), one_message():
        torch.save(torch.zeros(10_000), full)
