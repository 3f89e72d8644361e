"""Do a row's captions follow from the code? Rebuild it from the images, with no cache."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from boxcap.data.dataset import Dataset, references
from boxcap.errors import BoxcapError
from boxcap.files import read_json, write_text
from boxcap.pipeline.graph import resolve, with_ancestors
from boxcap.pipeline.presets import PARAMS, to_text
from boxcap.pipeline.stage import home
from boxcap.pipeline.status import with_this_python
from boxcap.reporting.results import Results, Run
from boxcap.scoring.intervals import estimate
from boxcap.scoring.metrics import score_all
from boxcap.scoring.runs import tasks_of

# Another processor rounds differently, and training then takes another path, much as another seed
# would. So the rerun's CIDEr may be off by this many paired standard errors, plus this share.
_ERRORS, _SHARE = 3, 0.03


def _rebuild(params: dict[str, Any], run: Run) -> list[dict[str, Any]]:
    nodes = resolve(params)
    wanted = {"name": params["name"], "system": run.system, "seed": run.seed, "split": "test"}
    (last,) = (node for node in nodes.values() if node.kind == "decode" and node.item == wanted)
    Path(".work").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="rerun-", dir=".work") as scratch:
        for folder in ("src", "workflow"):
            shutil.copytree(folder, Path(scratch, folder))
        Path(scratch, "inputs").symlink_to(Path("inputs").absolute())
        shutil.copy("dvc.yaml", scratch)
        write_text(Path(scratch, PARAMS), to_text(params))
        environment = with_this_python() | {"DVC_ROOT": str(home())}
        for node in with_ancestors([last], nodes).values():
            print(f"Rebuilding: {node.title}", file=sys.stderr)
            command = shlex.split(node.cmd)
            if subprocess.call(command, cwd=scratch, env=environment, stdout=sys.stderr):
                raise BoxcapError(f"`{node.title}` failed")
        captions: list[dict[str, Any]] = read_json(Path(scratch, last.outs[0]))
    return captions


def same_row(results: Results, dataset: Dataset, system: str) -> Iterator[str]:
    """For the row's first seed."""
    run, answers = Run(system, results.params["seeds"][0]), references(dataset["test"])
    both = results.captions[run, "test"], _rebuild(results.params, run)
    tasks = [tasks_of(captions, answers)["caption"]._replace(cider_only=True) for captions in both]
    old, new = (np.array([s.ciders]) for s in score_all(dict(enumerate(tasks))).values())
    gap = estimate(old, new, results.params["report"]["resamples"])
    allowed = _ERRORS * gap.error + _SHARE * new.mean()
    same = len(set(tasks[0].captions) & set(tasks[1].captions))
    summary = (
        f"CIDEr is {old.mean():.1f} committed and {new.mean():.1f} rebuilt, with {allowed:.1f} "
        f"allowed; {same} of {len(answers)} captions are the same"
    )
    print(summary, file=sys.stderr)
    if abs(gap.value) > allowed:
        yield summary
