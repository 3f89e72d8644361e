"""Bringing params, presets, the lock and the pipeline's files to today's form."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap

from boxcap.data.manifest import Manifest
from boxcap.files import files_in, read_yaml, replace_text
from boxcap.pipeline.guard import MANIFEST_FILES
from boxcap.pipeline.lockfile import LOCK, forget_copy
from boxcap.pipeline.presets import from_text, to_text
from boxcap.template import experiment_files, template
from boxcap.upgrading.release import is_as_released, released

_REPLACED = ("dvc.yaml", "Snakefile")  # The pipeline cannot run with the old ones.


def upgraded_params(text: str) -> Any:
    """Comments are kept, but for those among the rows."""
    params = from_text(text)
    if isinstance(rows := params.get("systems"), list):
        params["systems"] = CommentedMap((row.pop("system"), row) for row in rows)
        for row in params["systems"].values():
            row.setdefault("train", CommentedMap()).setdefault("lr", None)
    params.get("report", {}).pop("resamples", None)
    return params


def pin_colour(params: Any) -> None:
    """The mask keeps the colour that the stored features were made with."""
    for top in ("data", "manifests"):
        if (path := Path(top, str(params["name"]), "images.json")).exists():
            params["extract"]["mask_colour"] = from_text(str([*Manifest.load(path).mean_colour]))
            return


def edited_files() -> list[str]:
    """Those of the release that the user changed."""
    files = (file for file in released() if Path(file).is_file())
    return [file for file in files if not is_as_released(file)]


def replace_release(edited: list[str]) -> None:
    """An edited file stays where it is, unless the backup has to stand for it."""
    wanted = experiment_files()
    for file in wanted:
        text = (template() / file).read_text(encoding="utf-8")
        if file == ".gitignore" and file in edited:
            lines = Path(file).read_text(encoding="utf-8").splitlines()
            text = "\n".join([*lines, *(x for x in text.splitlines() if x not in lines)]) + "\n"
        elif file in edited and file not in _REPLACED:
            continue
        replace_text(Path(file), text)
    for file in released():
        if file not in wanted and Path(file).is_file() and is_as_released(file):
            Path(file).unlink()
    for top in ("src", "workflow"):
        for compiled in Path(top).rglob("__pycache__/*.pyc"):
            compiled.unlink()
        _remove_empty(Path(top))


def remove_half_written(files: Iterable[str]) -> None:
    """What `atomically` left beside these files, if an upgrade was killed."""
    for path in map(Path, files):
        for partial in path.parent.glob(f".{'[0-9a-f]' * 8}-{path.name}"):
            partial.unlink()


def upgrade_presets() -> None:
    for path in Path("workflow/presets").glob("*.yaml"):
        if isinstance(read_yaml(path).get("systems"), list):
            replace_text(path, to_text(upgraded_params(path.read_text(encoding="utf-8"))))


def _remove_empty(top: Path) -> None:
    for folder, _, _ in top.walk(top_down=False):
        with suppress(OSError):
            folder.rmdir()


def drop_old_stages() -> None:
    if not LOCK.exists():
        return
    lock = read_yaml(LOCK)
    kept = {k: x for k, x in lock["stages"].items() if "workflow/stage.sh" not in x["cmd"]}
    forget_copy()
    if not kept:
        LOCK.unlink()
    elif kept != lock["stages"]:
        replace_text(LOCK, to_text(lock | {"stages": kept}))


def move_manifest(name: str) -> None:
    """data/ is the user's now. images.json goes last, because it marks the folder as old."""
    old = Path("data", name)
    ours: Iterator[str] = filter(MANIFEST_FILES.fullmatch, files_in(old))
    for file in sorted(ours, key=lambda file: file == "images.json"):
        Path("manifests", name, file).parent.mkdir(parents=True, exist_ok=True)
        (old / file).move(Path("manifests", name, file))
    for folder in (old / "scenes", old):
        with suppress(OSError):
            folder.rmdir()
