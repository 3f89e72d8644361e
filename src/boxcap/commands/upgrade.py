"""`boxcap upgrade`

The backup comes first, and appears whole or not at all. Each later step works from it and can be
repeated, so an interrupted upgrade goes on from the start.
"""

import shutil
from itertools import count, product, starmap
from pathlib import Path
from typing import Any

from filelock import FileLock

from boxcap.data.settings import FilesSettings, data_settings
from boxcap.data.text import read_text
from boxcap.errors import BoxcapError
from boxcap.files import (
    atomically,
    copy_files,
    json_text,
    read_json,
    read_yaml,
    replace_text,
    write_json,
)
from boxcap.pipeline.outdated import (
    UNFINISHED,
    has_old_pipeline,
    is_old,
    old_experiments,
    unfinished_backup,
)
from boxcap.pipeline.params import PARAMS
from boxcap.pipeline.plans import Planner
from boxcap.pipeline.presets import load_preset, plain, preset_names, to_text
from boxcap.pipeline.stage import run_name
from boxcap.template import experiment_files, is_checkout
from boxcap.upgrading import layout
from boxcap.upgrading.features import OldOutputs
from boxcap.upgrading.own_code import new_place, own_files, with_mended_imports


def _named_modules() -> set[str]:
    params = plain(layout.upgraded_params(PARAMS.read_text(encoding="utf-8")))
    rows = [*params["systems"].values()]
    rows += [read_json(card)["system"] for card in Path("models").glob("*/*/model.json")]
    modules = {f"boxcap.models.{row['decoder']}" for row in rows}
    modules |= {f"boxcap.vision.sets.{row['features']}" for row in rows}
    return modules | {f"boxcap.vision.detectors.{params['detect']['detector']}"}


def _back_up() -> Path:
    own = own_files(_named_modules())
    edited = [] if is_checkout() else layout.edited_files()
    places = [new_place(file) for file in own]
    if taken := [p for p in places if Path(p).exists() or places.count(p) > 1]:
        raise BoxcapError(f"your code under src/ would overwrite {taken[0]}. Rename one of them.")
    shutil.rmtree(partial := Path(".work/before-upgrade"), ignore_errors=True)
    files = [PARAMS, *Path().glob("dvc.lock"), *Path("workflow/presets").glob("*.yaml")]
    copy_files({*files, *map(Path, own + edited)}, partial)
    for folder in filter(Path.exists, map(Path, ("models", "results"))):
        shutil.copytree(folder, partial / folder)
    write_json(partial / UNFINISHED, {"own": own, "edited": edited, "pooled": []})
    names = (Path("before-upgrade" + f"-{n}" * (n > 1)) for n in count(1))
    return partial.rename(next(name for name in names if not name.exists()))


def _data_of(name: str, params: dict[str, Any]) -> Any:
    if name == params["name"]:
        return params["data"]
    if (saved := Path("results", name, PARAMS)).exists():
        return read_yaml(saved)["data"]
    return plain(load_preset(name))["data"] if name in preset_names() else params["data"]


def _check_encoding(planner: Planner) -> None:
    """0.1.0 guessed it."""
    if isinstance(data := data_settings(planner.params.data), FilesSettings):
        for path in filter(Path.is_file, map(Path, data.paths())):
            try:
                read_text(path, data.encoding)
            except BoxcapError as error:
                print(f"Before the next run: {error}")


def _upgrade(backup: Path) -> None:
    found = read_json(backup / UNFINISHED)
    own, edited = found["own"], found["edited"]
    layout.remove_half_written([*experiment_files(), *map(new_place, own), str(PARAMS), "dvc.lock"])
    for file in own:
        with atomically(Path(new_place(file))) as partial:
            partial.write_bytes(with_mended_imports((backup / file).read_bytes(), file, own))
        Path(file).unlink(missing_ok=True)
        print(f"Moved {file} to {new_place(file)}")
    params = layout.upgraded_params((backup / PARAMS).read_text(encoding="utf-8"))
    layout.pin_colour(params)
    planner = Planner(plain(params))
    for name in old_experiments():
        if name not in found["pooled"]:  # Once its files begin to move, they cannot be checked.
            for stale in OldOutputs(
                name, _data_of(name, planner.values), planner, backup, own
            ).keep():
                print(f"{stale} is stale or comes from edited code, so it will be computed again.")
            found["pooled"].append(name)
            replace_text(backup / UNFINISHED, json_text(found))
        layout.move_manifest(name)
    if not is_checkout():
        layout.replace_release(edited)
    layout.upgrade_presets()
    layout.drop_old_stages()
    replace_text(PARAMS, to_text(params))
    (backup / UNFINISHED).unlink()

    for file in edited:
        state = "is yours, and stays" if file.startswith(("workflow/p", ".")) else "no longer runs"
        print(f"You edited {file}. Your version {state}, and {backup / file} is a copy of it.")
    _check_encoding(planner)
    runs = starmap(run_name, product(planner.params.systems, planner.params.seeds))
    print(f"The next `dvc repro` will retrain {', '.join(runs)}.")
    print(f"{backup}/ keeps today's models and results. Review the changes, and commit them.")


def run() -> None:
    read_yaml(Path("dvc.yaml"))
    with FileLock(".work/upgrade.lock"):
        if not is_old():
            print("This folder is up to date.")
        elif is_checkout() and has_old_pipeline():
            raise BoxcapError(
                "this is a clone of boxcap 0.1.0, so it needs the new code first. Run: git stash "
                "&& git pull && git checkout stash -- params.yaml && make setup && boxcap upgrade"
            )
        else:
            _upgrade(unfinished_backup() or _back_up())
