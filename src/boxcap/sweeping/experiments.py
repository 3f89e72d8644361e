"""Running points as DVC experiments, side by side, with the work that they share done once."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import psutil
from dvc.api import DVCFileSystem

from boxcap.files import hash_text, home, read_yaml, write_text
from boxcap.git import git
from boxcap.pipeline.graph import with_descendants
from boxcap.pipeline.lockfile import LOCK
from boxcap.pipeline.params import PARAMS
from boxcap.pipeline.presets import to_text
from boxcap.pipeline.progress import FOLLOWED, UNTRACKED
from boxcap.pipeline.scheduling import DVC, with_this_python
from boxcap.pipeline.stage import run_name
from boxcap.sweeping.grid import Point
from boxcap.sweeping.snapshot import bring_back, clone, snapshot

_LOGS = Path(".work/logs")


class Outcome(NamedTuple):
    point: Point
    ciders: dict[str, float]  # on val, by system, averaged over seeds; empty if it failed
    note: str = ""

    @property
    def mean(self) -> float:
        return fmean(self.ciders.values())


def _ciders(point: Point) -> dict[str, float]:
    """From a finished experiment of this name, at whatever commit."""
    params, refs = point.planner.params, f"refs/exps/*/*/{point.name}"
    for commit, ref in map(
        str.split, git("for-each-ref", "--format=%(objectname) %(refname)", refs).splitlines()
    ):
        try:
            runs = json.loads(
                DVCFileSystem(".", rev=commit).read_text(f"scores/{params.name}/val.json")
            )
        except FileNotFoundError:  # Its outputs have left the cache.
            git("update-ref", "-d", ref)
            continue
        return {
            system: fmean(runs[run_name(system, seed)]["CIDEr"] for seed in params.seeds)
            for system in params.systems
        }
    return {}


def _stale(point: Point, lock: Path) -> list[str]:
    """The stages that a lock does not show to have run with this point's plans."""
    stages = read_yaml(lock)["stages"] if lock.exists() else {}
    return [
        name
        for name, plan in point.plans.items()
        if hash_text(plan.text, "md5")
        not in (dep["md5"] for dep in stages.get(name, {}).get("deps", ()))
    ]


def _start(point: Point, tree: Path) -> subprocess.Popen[bytes]:
    folder = clone(tree, point.name)
    write_text(folder / PARAMS, to_text(point.planner.values))
    _LOGS.mkdir(parents=True, exist_ok=True)
    with (_LOGS / f"{point.name}.log").open("wb") as log:
        command = [*DVC, "exp", "run", "--name", point.name, list(point.stages)[-1]]
        environment = with_this_python() | {"BOXCAP_HOME": str(home()), FOLLOWED: UNTRACKED}
        return subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env=environment)


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(psutil.Error):
        if process.poll() is None:
            for each in [parent := psutil.Process(process.pid), *parent.children(recursive=True)]:
                with suppress(psutil.Error):
                    each.kill()


def _outcome(point: Point, folder: Path, status: int) -> Outcome:
    if not status and _stale(point, folder / LOCK):  # It would be filed under the wrong name.
        shutil.rmtree(folder, ignore_errors=True)
        return Outcome(point, {}, "the code or the data changed during the sweep. Run again.")
    bring_back(folder, point.name)
    shutil.rmtree(folder, ignore_errors=True)
    if ciders := _ciders(point):
        return Outcome(point, ciders)
    log = _LOGS / f"{point.name}.log"
    said = [line for line in log.read_text(errors="replace").splitlines() if "boxcap: " in line]
    reason = said[0].partition("boxcap: ")[2] + " " if said else ""
    return Outcome(point, {}, f"{reason}See {log}")


def run_points(points: Sequence[Point], jobs: int) -> Iterator[Outcome]:
    """Two experiments would both compute a stage that they share.

    So a point waits while another is on work that it needs, and then finds that in DVC's run cache.
    """
    waiting, done = [], set()
    for point in points:
        stale = with_descendants(_stale(point, LOCK), point.stages)
        done |= {work for name, work in point.work.items() if name not in stale}
        if ciders := _ciders(point):
            done.update(point.work.values())
            yield Outcome(point, ciders, "finished earlier")
        else:
            waiting.append(point)
    running: dict[subprocess.Popen[bytes], Point] = {}
    with ExitStack() as stack:
        tree = stack.enter_context(snapshot(f for p in waiting for f in p.planner.own_files()))
        while waiting or running:
            busy = {work for point in running.values() for work in point.work.values()} - done
            # Points that differ in nothing that a stage reads are one experiment.
            busy |= {point.name for point in running.values()}
            ready = [p for p in waiting if busy.isdisjoint([p.name, *p.work.values()])]
            if ready and len(running) < jobs:
                waiting.remove(point := ready[0])
                if ciders := _ciders(point):
                    yield Outcome(point, ciders, "finished earlier")
                    continue
                print(f"{point.label}: started", file=sys.stderr)
                process = _start(point, tree)
                stack.callback(_stop, process)
                running[process] = point
                continue
            time.sleep(0.1)
            for process in [process for process in running if process.poll() is not None]:
                point = running.pop(process)
                outcome = _outcome(point, tree.with_name(point.name), process.returncode)
                if outcome.ciders:
                    done.update(point.work.values())
                yield outcome
