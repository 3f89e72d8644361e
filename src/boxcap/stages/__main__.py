"""The command of every stage in dvc.yaml."""

import sys

from boxcap.errors import one_message
from boxcap.pipeline.runner import run_stage

with one_message():
    run_stage(sys.argv[1:])
