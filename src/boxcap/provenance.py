"""What a result was made with, beyond its params."""

import platform
import subprocess
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

_PACKAGES = ("torch", "torchvision", "transformers", "numpy", "pillow", "pycocoevalcap", "dvc")


def _git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], capture_output=True, text=True, check=False).stdout


def commit() -> str:
    return _git("rev-parse", "--verify", "--quiet", "HEAD").strip()


def provenance(hardware: str) -> dict[str, Any]:
    packages = {}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            packages[name] = version(name)
    return {
        "commit": commit(),
        "uncommitted_code": bool(_git("status", "--porcelain", "src", "dvc.yaml")),
        "hardware": f"{platform.system()} {platform.machine()}, {hardware}",
        "packages": {"python": platform.python_version(), **packages},
    }
