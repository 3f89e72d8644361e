"""The `boxcap` command. Each subcommand's module is imported only when it runs."""

import argparse
import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from boxcap.errors import one_message
from boxcap.template import is_checkout, template

_RUN_STAGES = ("plan", "stage", "sweep", "audit", "preflight")
_NEED_NEW_LAYOUT = (*_RUN_STAGES, "preset")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _numbers(text: str) -> list[int]:
    try:
        return [int(number) for number in _names(text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list like 0,1,2") from None


def _named_path(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    return name, path


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "boxcap", description="Image captioning from detected objects."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, json: str = "") -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=text, description=text)
        if json:
            added.add_argument("--json", action="store_true", help=f"print {json}")
        return added

    add = command("caption", "caption photos with a trained model", "JSON lines").add_argument
    add("images", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER")
    add("--model", type=Path, metavar="DIR", help="default: the best under models/ on real photos")
    add("--beam", type=int, help="search with a beam this wide; default: as the pipeline decodes")
    add("--draw", type=Path, metavar="DIR", help="save each photo with boxes and coloured words")
    add("--draw-as", choices=("png", "pdf"), default="png", help="the drawings' format")

    def reading(add: Callable[..., object]) -> None:
        add("--image-column", metavar="NAME", help="where the file has several that could be")
        add("--caption-column", metavar="NAME", help="likewise")
        add("--encoding", metavar="NAME", help="such as cp1252; default: UTF-8, or what a BOM says")

    files: dict[str, Any] = {"type": Path, "nargs": "+", "action": "extend", "metavar": "FILE"}

    add = command("score", "score results files, and compare them", "one JSON object").add_argument
    add("--references", type=Path, required=True, metavar="FILE", help="any file that check reads")
    add("--captions", required=True, help="one caption for each image", **files)
    add("--subset", action="store_true", help="use only the captioned images' references")
    add("--baseline", type=Path, metavar="FILE", help="test each file against this one")
    add("--per-image", type=Path, metavar="CSV", help="write each image's scores")
    add("--latex", type=Path, metavar="FILE", help="write the table for a paper")
    reading(add)

    add = command("check", "list the problems of a dataset", "one JSON object").add_argument
    add("--images", type=Path, required=True, metavar="DIR")
    add("--captions", required=True, **files)
    reading(add)

    add = command("init", "create an experiment, on the demo or on your own data").add_argument
    add("folder", type=Path, metavar="DIR")
    add("--images", type=Path, metavar="DIR")
    add("--captions", **files)
    reading(add)

    add = command("sweep", "run a grid of params as DVC experiments, up to val").add_argument
    add("grid", nargs="+", metavar="KEY=A,B", help="such as train.lr=0.003,0.01")
    add("--systems", type=_names, metavar="A,B", help="default: every system in params.yaml")
    add("--jobs", type=int, help="points at once (default: one for each GPU, or else each core)")

    add = command("audit", "check that committed results follow from the code").add_argument
    add("results", nargs="?", type=Path, metavar="results/NAME", help="default: params.yaml's")
    add("--rerun", metavar="SYSTEM[-SEED]", help="also rebuild this row or run from the images")

    add = command("preset", "rewrite params.yaml from a preset, or only check it").add_argument
    add("name", nargs="?", help="demo, coco-mini, flickr8k or coco")
    add("--systems", type=_names, metavar="A,B", help="keep only these rows")
    add("--seeds", type=_numbers, metavar="0,1")
    add("--discard", action="store_true", help="give up your edits to params.yaml")

    add = command(
        "preflight", "try a few images on every stage; estimate time and disk"
    ).add_argument
    add("--fetched", action="store_true", help="the images and weights are here: fetch nothing")
    command("table", "print Table 1, and how it differs from the committed one")
    command("upgrade", "bring an experiment of an earlier release up to date; it loses nothing")
    command("repair", "restore the last whole dvc.lock, after an interrupt")

    command("plan", "the first stage of dvc.yaml: check the params, and plan the others")
    add = command("stage", "any later stage of dvc.yaml").add_argument
    add("plan", type=Path, metavar="PLAN")
    add("--seed", type=int)
    for option in ("--reads", "--writes"):
        add(option, type=_named_path, nargs="+", default=[], metavar="NAME=PATH")
    add("--job", type=Path, metavar="FILE", help="do only these tasks, for a stage that waits")
    return parser


def _enter_experiment(command: str, on_node: bool) -> None:
    """What every command does first, where it is run in an experiment's top folder."""
    if command in _RUN_STAGES and is_checkout() and template().resolve() != Path.cwd():
        # A copy of a checkout, such as a sweep's, runs its own code and not the installed one.
        environment = os.environ | {"PYTHONPATH": str(Path("src").absolute())}
        if environment != os.environ:
            os.execve(sys.executable, [sys.executable, "-m", "boxcap", *sys.argv[1:]], environment)
    from boxcap.pipeline.lockfile import keep_whole
    from boxcap.pipeline.outdated import ADVICE, is_old, refuse_if_old

    if command in _NEED_NEW_LAYOUT:
        refuse_if_old()
    elif command != "upgrade" and is_old():
        print(f"boxcap: {ADVICE}", file=sys.stderr)
    if command != "repair" and not on_node:  # Only the submit host may touch DVC's files.
        keep_whole()


def main() -> None:
    arguments = vars(_parser().parse_args())
    command = arguments.pop("command")
    if isinstance(sys.stdout, TextIOWrapper):  # A file's name may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    with one_message():
        if Path("dvc.yaml").is_file() and b"boxcap" in Path("dvc.yaml").read_bytes():
            _enter_experiment(command, bool(arguments.get("job") or arguments.get("fetched")))
        try:
            status = import_module(f"boxcap.commands.{command}").run(**arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # As in `boxcap table | head`. Python would flush again as it ends.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            status = 128 + signal.SIGPIPE
        sys.exit(status)
