"""Rewrite dvc.lock with each repeated entry spelled out once, and YAML aliases in its other places.

The data stay the same. DVC parses and rewrites the whole file after each stage, and keeps the
aliases, so a lock that holds many runs then costs much less time.
"""

import re
from pathlib import Path
from typing import Any

from dvc.repo import Repo
from dvc.utils.serialize import modify_yaml
from ruamel.yaml.comments import CommentedMap

from boxcap.files import hash_value


def share(entry: CommentedMap, name: str, seen: dict[str, Any]) -> Any:
    """The first entry that equals this one. Anchors go by content, so that diffs stay small."""
    digest = hash_value(entry)
    if digest in seen:
        seen[digest].yaml_set_anchor(re.sub(r"[^\w-]", "-", f"{name}-{digest[:8]}", flags=re.ASCII))
    return seen.setdefault(digest, entry)


def main() -> None:
    seen: dict[str, Any] = {}
    with Repo() as repo, repo.lock, modify_yaml("dvc.lock") as lock:
        for stage in lock["stages"].values():
            stage["deps"] = [share(dep, Path(dep["path"]).stem, seen) for dep in stage["deps"]]
            if "params" in stage:
                stage["params"] = share(stage["params"], "params", seen)


if __name__ == "__main__":
    main()
