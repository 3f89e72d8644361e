import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    if item.get_closest_marker("slurm") and not os.environ.get("BOXCAP_TEST_SLURM"):
        pytest.skip("set BOXCAP_TEST_SLURM=1 where Slurm is running")


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("BOXCAP_TEST_DATA")):
        pytest.skip("BOXCAP_TEST_DATA names no folder of real data")
    return Path(folder).resolve()
