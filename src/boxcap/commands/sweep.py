"""`boxcap sweep`"""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from filelock import FileLock

from boxcap.errors import BoxcapError
from boxcap.files import hash_value, home, work_folder, write_text
from boxcap.gpus import local_gpus
from boxcap.parallel import cores
from boxcap.pipeline.params import read_params, validate
from boxcap.provenance import revision
from boxcap.reporting.document import Table, markdown
from boxcap.reporting.plots import plot_sweep
from boxcap.reporting.tracking import STORE, Entry, tracker
from boxcap.sweeping.experiments import Outcome, run_points
from boxcap.sweeping.grid import affects, make_points, parse_grid


def _table(ranked: Sequence[Outcome]) -> str:
    values = pd.DataFrame([outcome.point.values for outcome in ranked], dtype=object).map(str)
    scores = pd.DataFrame([outcome.ciders for outcome in ranked])
    scores.insert(0, "Mean", [outcome.mean for outcome in ranked], allow_duplicates=True)
    names = pd.Series([outcome.point.name for outcome in ranked], name="Experiment")
    texts = pd.concat([values, scores.map("{:.1f}".format), names], axis=1)
    title = "Validation CIDEr, the best first"
    return markdown([Table(title, list(texts.columns), texts.to_numpy().tolist())])


def _report(title: str, experiment: str, finished: Sequence[Outcome]) -> None:
    ranked = sorted(finished, key=lambda outcome: -outcome.mean)
    stem = Path("sweeps", f"{experiment}-{hash_value([o.point.name for o in ranked])[:8]}")
    files = stem.with_suffix(".md"), stem.with_suffix(".png")
    table, head = _table(ranked), revision()
    write_text(files[0], table)
    plot_sweep([(outcome.point.label, outcome.ciders) for outcome in ranked], files[1])
    print(f"\n{table}\nSaved as {files[0]} and {files[1]}")
    print(f"To adopt the best point: {shlex.join(['dvc', 'exp', 'run', *ranked[0].point.options])}")
    with tracker(home() / STORE, experiment) as mlflow:
        parent = mlflow.log(Entry(title, files=files[:1], revision=head))
        for outcome in ranked:
            scores = {f"{system}.val.CIDEr": x for system, x in outcome.ciders.items()}
            values = outcome.point.values | {"experiment": outcome.point.name}
            scores |= {"val.CIDEr": outcome.mean}
            mlflow.log(Entry(outcome.point.label, values, scores, parent=parent, revision=head))


def run(grid: list[str], systems: list[str] | None, jobs: int | None) -> int:
    if jobs is not None and jobs < 1:
        raise BoxcapError(f"--jobs is {jobs}. Use 1 or more.")
    validate(read_params())
    with FileLock(work_folder() / "sweep.lock"):  # A sweep clears away what earlier ones left.
        return _sweep(grid, systems, jobs)


def _sweep(grid: list[str], systems: list[str] | None, jobs: int | None) -> int:
    params, values = read_params(), parse_grid(grid)
    systems = systems or list(validate(params).systems)
    points = make_points(values, params, systems)
    for system in systems:
        if idle := [key for key in values if not affects(key, system, points[0].planner)]:
            print(f"{', '.join(idle)} has no effect on {system}.", file=sys.stderr)

    outcomes = []
    for outcome in run_points(points, jobs or local_gpus() or cores()):
        result = f"CIDEr {outcome.mean:.1f}" if outcome.ciders else "failed"
        print(f"{outcome.point.label}: {result}. {outcome.note}".strip(), file=sys.stderr)
        outcomes.append(outcome)
    outcomes.sort(key=lambda outcome: points.index(outcome.point))
    if finished := [outcome for outcome in outcomes if outcome.ciders]:
        _report(f"sweep {' '.join(grid)}", params["name"], finished)
    for outcome in outcomes:
        if not outcome.ciders:
            print(f"Failed: {outcome.point.label}: {outcome.note}")
    return int(len(finished) < len(outcomes))
