"""Do a row's captions follow from the code? Rebuild it from the images, with no cache."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from boxcap.data.dataset import Dataset, references
from boxcap.errors import BoxcapError
from boxcap.files import copy_files, home, read_json, work_folder, write_text
from boxcap.pipeline.graph import resolve, with_ancestors
from boxcap.pipeline.params import PARAMS, narrowed
from boxcap.pipeline.plans import Planner
from boxcap.pipeline.presets import to_text
from boxcap.pipeline.progress import FOLLOWED, UNTRACKED
from boxcap.pipeline.scheduling import with_this_python
from boxcap.reporting.results import Results, Run
from boxcap.scoring.intervals import estimate
from boxcap.scoring.metrics import score_all
from boxcap.scoring.runs import tasks_of

# Another processor rounds differently, and training then takes another path, much as another seed
# would. So the rerun's CIDEr may be off by this many paired standard errors, plus this share.
_ERRORS, _SHARE = 3, 0.03


def _rebuild(params: dict[str, Any], runs: Sequence[Run]) -> Iterator[list[dict[str, Any]]]:
    params = narrowed(params, [runs[0].system]) | {"seeds": [run.seed for run in runs]}
    nodes = with_ancestors(f"decode@{params['name']}-test", resolve(params))
    work_folder().mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="rerun-", dir=work_folder()) as scratch:
        files = *Planner(params).own_files(), *Path("workflow/presets").glob("*")
        copy_files(files, Path(scratch))
        write_text(Path(scratch, PARAMS), to_text(params))
        environment = with_this_python() | {FOLLOWED: UNTRACKED}
        environment |= {"BOXCAP_HOME": str(home()), "BOXCAP_WORK": str(Path(scratch, ".work"))}
        for node in nodes.values():
            print(f"Rebuilding: {node.name}", file=sys.stderr)
            options: Any = {"cwd": scratch, "env": environment, "stdout": sys.stderr}
            if subprocess.call(node.cmd, shell=True, **options):
                raise BoxcapError(f"`{node.name}` failed")
        folder = Path(scratch, "captions", params["name"], "test")
        yield from (read_json(folder / f"{run}.json") for run in runs)


def same_runs(results: Results, dataset: Dataset, runs: Sequence[Run]) -> Iterator[str]:
    """`runs` are seeds of one system."""
    answers = references(dataset["test"])
    for run, rebuilt in zip(runs, _rebuild(results.params, runs), strict=True):
        both = results.captions[run, "test"], rebuilt
        tasks = [tasks_of(each, answers)["caption"]._replace(cider_only=True) for each in both]
        old, new = (np.array([s.ciders]) for s in score_all(dict(enumerate(tasks))).values())
        gap = estimate(old, new)
        allowed = _ERRORS * gap.error + _SHARE * new.mean()
        same = len(set(tasks[0].captions) & set(tasks[1].captions))
        summary = (
            f"{run}: CIDEr is {old.mean():.1f} committed and {new.mean():.1f} rebuilt, with "
            f"{allowed:.1f} allowed; {same} of {len(answers)} captions are the same"
        )
        print(summary, file=sys.stderr)
        if abs(gap.value) > allowed:
            yield summary
