"""Running one stage so that DVC caches only what is whole and follows from the hashed inputs."""

import os
import shutil
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from filelock import FileLock

from boxcap.errors import BoxcapError
from boxcap.pipeline.jobs import run_job
from boxcap.pipeline.params import read_params
from boxcap.pipeline.preflight import preflight_if_long
from boxcap.pipeline.stage import STORE, Stage, find_node
from boxcap.scoring.java import require_java


def run_stage(arguments: Sequence[str]) -> None:
    caller = os.getppid()
    params = read_params()
    stage = Stage(find_node(arguments, params), params)
    if job := os.environ.get("BOXCAP_JOB"):
        if str(stage.work) != os.environ["BOXCAP_WORK"]:
            raise BoxcapError("its code or params changed during the run. Run again.")
        run_job(stage, job)
        return
    if stage.node.kind in ("download", "detect", "extract", "train"):
        require_java()  # The scores come hours later.
    stage.work.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(stage.work.with_suffix(".lock")):
        shutil.rmtree(stage.work / "out", ignore_errors=True)
        stage.work.mkdir(exist_ok=True)
        preflight_if_long(stage)
        import_module(f"boxcap.stages.{stage.node.kind}").run(stage)
        stage.check_unchanged()
        if os.getppid() != caller:
            raise BoxcapError(f"DVC stopped during `{stage.node.title}`. Run again to finish.")
        for out in (Path(out) for out in stage.node.outs if out != STORE):
            out.parent.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(out, ignore_errors=True)
            (stage.work / "out" / out).replace(out)
        shutil.rmtree(stage.work)
