"""`boxcap preflight`"""

import subprocess

from boxcap.pipeline.graph import resolve
from boxcap.pipeline.params import read_params
from boxcap.pipeline.preflight import preflight
from boxcap.pipeline.stage import Stage
from boxcap.pipeline.status import DVC, with_this_python


def run() -> int:
    params = read_params()
    download = subprocess.run([*DVC, "repro", "download"], env=with_this_python(), check=False)
    if not download.returncode:
        (node,) = resolve(params, "detect").values()
        preflight(Stage(node, params))
    return download.returncode
