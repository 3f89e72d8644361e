"""Running a stage's jobs through Snakemake: side by side, or on a cluster."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from boxcap.errors import BoxcapError
from boxcap.files import atomically, write_json
from boxcap.parallel import cores
from boxcap.pipeline.stage import Stage, home

PREFLIGHT = "preflight"


def local_gpus() -> int:
    """Counted without importing torch."""
    if not shutil.which("nvidia-smi"):
        return 0
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    count = sum(line.startswith("GPU ") for line in listing.stdout.splitlines())
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return min(count, len([gpu for gpu in visible.split(",") if gpu and gpu != "-1"]))
    return count


def run_job(stage: Stage, name: str) -> None:
    # A job can outlive a killed stage, and meet its own successor.
    with FileLock(stage.work / f"{name}.lock"):
        if not (stage.work / name).exists():
            with atomically(stage.work / name) as partial:
                module = "pipeline.trial" if name == PREFLIGHT else f"stages.{stage.node.kind}"
                import_module(f"boxcap.{module}").job(stage, name, partial)
                stage.check_unchanged()


def run_jobs(stage: Stage, names: list[str]) -> None:
    if len(names) > 1 or (names and os.environ.get("BOXCAP_PROFILE")):
        through_snakemake(stage, names)
    elif names:
        run_job(stage, names[0])


def through_snakemake(stage: Stage, names: list[str]) -> None:
    cluster = os.environ.get("BOXCAP_PROFILE")
    profile = Path(cluster or "workflow/profiles/default")
    # Snakemake sees only markers in its own folder, so it can neither trust nor delete a shard.
    folder = Path(tempfile.mkdtemp(prefix="snakemake-", dir=stage.work)).absolute()
    command = [sys.executable, "-m", "boxcap.stages", *stage.node.arguments]
    environment = {"PYTHONPATH": "src", "DVC_ROOT": str(home()), "BOXCAP_WORK": str(stage.work)}
    gpus = local_gpus()
    threads = max(1, cores() // gpus) if gpus else 1  # One job per GPU, whose threads load images.
    config = {
        "root": str(Path.cwd()),
        "jobs": names,
        "threads": threads,
        "command": shlex.join(["env", *(f"{k}={v}" for k, v in environment.items()), *command]),
    }
    write_json(folder / "config.json", config)
    arguments = [
        *("--snakefile", Path("workflow/rules/jobs.smk").absolute()),
        *("--workflow-profile", profile.absolute()),
        *("--directory", folder),
        *("--configfile", folder / "config.json"),
    ]
    if not cluster:
        arguments += ["--cores", str(threads * gpus or cores())]
    log = folder / "snakemake.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [sys.executable, "-m", "snakemake", *map(str, arguments)], stdout=output, stderr=output
        ) as snakemake,
        tqdm(desc=stage.node.title, total=len(names), unit="job", disable=None) as bar,
    ):
        while snakemake.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                snakemake.wait(1)
            bar.update(sum((stage.work / name).exists() for name in names) - bar.n)
    if unmade := [name for name in names if not (stage.work / name).exists()]:
        logs = filter(Path.exists, (folder / f"{name}.log" for name in unmade))
        reasons = [said for log in logs if (said := log.read_text().strip())]
        reason = reasons[0].removeprefix("boxcap: ") if reasons else f"a job died. See {log}."
        raise BoxcapError(f"{stage.node.title}: {reason}")
