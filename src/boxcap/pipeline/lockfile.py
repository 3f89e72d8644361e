"""DVC rewrites dvc.lock in place, so an interrupt can leave a part. Keep the last whole one."""

import json
import sys
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from boxcap.files import replace_text
from boxcap.git import git

LOCK = Path("dvc.lock")
_COPY, _BROKEN = Path(".work/dvc.lock.whole"), Path(".work/dvc.lock.broken")
_CLAIMS = Path(".dvc/tmp/rwlock")


def _read(path: Path) -> str:
    return path.read_text("utf-8", errors="replace") if path.exists() else ""


def _committed() -> str:
    return git("show", f"HEAD:./{LOCK}", check=False)


def _is_whole(text: str, copy: str) -> bool:
    if text and text == copy:
        return True
    try:
        stages = YAML(typ="safe").load(text)["stages"].values()
        if not all("md5" in stage["outs"][-1] for stage in stages if "boxcap" in stage["cmd"]):
            return False
    except YAMLError, TypeError, LookupError, AttributeError:
        return False
    # A part can be valid YAML. So can an earlier lock that git brought back.
    return text.endswith("\n") and (not copy.startswith(text) or text == _committed())


def _drop_torn_claims() -> None:
    """DVC also rewrites in place its list of the files in use, and refuses a part of that too."""

    def torn() -> bool:
        try:
            json.loads(_CLAIMS.read_bytes())
        except ValueError:
            return True
        return False

    if _CLAIMS.exists() and torn():
        from dvc.lock import make_lock
        from dvc.repo import Repo

        with Repo() as repo:
            hard = repo.config["core"].get("hardlink_lock", False)
            with make_lock(f"{_CLAIMS}.lock", repo.tmp_dir, hardlink_lock=hard, wait=True):
                if torn():  # and not just being written
                    _CLAIMS.write_text("{}")


def keep_whole() -> bool:
    """Copy dvc.lock if it is whole, and otherwise restore it. Returns whether it was restored."""
    _drop_torn_claims()
    if not LOCK.exists():
        return False
    if _is_whole(text := _read(LOCK), copy := _read(_COPY)):
        if text != copy:
            replace_text(_COPY, text)
        return False

    from dvc.repo import Repo

    with Repo(_wait_for_lock=True) as repo, repo.lock:  # Another DVC may be writing it right now.
        if _is_whole(text := _read(LOCK), copy):
            return False
        replace_text(_BROKEN, text)
        committed = _committed()
        if whole := committed if committed.startswith(copy) else copy:
            replace_text(LOCK, whole)
        else:
            LOCK.unlink()
    print(
        f"{LOCK} was not whole. Restored the last whole one, and kept it as {_BROKEN}.",
        file=sys.stderr,
    )
    return True


def forget_copy() -> None:
    """Before stages are taken out of the lock on purpose."""
    _COPY.unlink(missing_ok=True)
