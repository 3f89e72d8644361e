import os
import signal
import sys
from pathlib import Path

import pytest
import torch

torch.set_num_threads(1)
# A shell's `&` and nohup ignore these, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    if item.get_closest_marker("slurm") and not os.environ.get("BOXCAP_TEST_SLURM"):
        pytest.skip("set BOXCAP_TEST_SLURM=1 where Slurm is running")


@pytest.fixture(autouse=True)
def no_earlier_experiment(monkeypatch):
    """boxcap opens one experiment in a process, and the tests open many."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    for name in [*sys.modules]:
        if name.partition(".")[0] in ("decoders", "feature_sets", "detectors"):
            del sys.modules[name]


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("BOXCAP_TEST_DATA")):
        pytest.skip("BOXCAP_TEST_DATA names no folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A finished experiment that every worker shares. Tests that change it take `project`."""
    from filelock import FileLock
    from project import Project, build_scenes

    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "built"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            build_scenes(folder)
    return Project(folder / "my café")


@pytest.fixture
def project(built, tmp_path):
    return built.copy(tmp_path / "a copy")
