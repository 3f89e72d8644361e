"""Measuring a command from outside."""

import shlex
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from boxcap.pipeline.scheduling import with_this_python


def isolated():
    """The environment, without the user's COCO to read or their MLflow server to log to."""
    theirs = ("COCO_DIR", "MLFLOW_TRACKING_URI")
    return {name: value for name, value in with_this_python().items() if name not in theirs}


def watch(command):
    """Seconds, and the most private memory of any one process."""
    start, most = time.perf_counter(), 0
    process = psutil.Popen(command, env=isolated(), stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            for each in [process, *process.children(recursive=True)]:
                memory = each.memory_info()
                most = max(most, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.2)
    if process.returncode:
        sys.exit(f"`{shlex.join(command)}` failed.")
    return time.perf_counter() - start, most
