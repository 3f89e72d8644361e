"""What users wait for, beside boxcap 0.1.0 on the same Python and libraries. It adds to bench.json.

The photos are the first of COCO_DIR's val2017. Without COCO_DIR, their waits are left out.
"""

import argparse
import csv
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path

from benchmarks.processes import isolated
from boxcap.files import copy_files, read_json, write_json, write_text
from boxcap.git import git, set_author
from boxcap.pipeline.graph import resolve
from boxcap.pipeline.params import PARAMS, read_params
from boxcap.pipeline.presets import from_text, overlay, to_text

RELEASE = "83acbcf"
MAKE = "boxcap preset && snakemake --cores all --quiet all && boxcap table"


@contextmanager
def edited(experiment):
    yield (params := from_text((experiment / PARAMS).read_text()))
    write_text(experiment / PARAMS, to_text(params))


class Checkout:
    """Each method but `run` is one wait, and returns its seconds and its answer."""

    def __init__(self, folder, revision):
        self.folder, self.tree = folder, folder / "boxcap"
        self.released, self.waited = bool(revision), {}
        git("clone", "--quiet", ".", str(self.tree))
        set_author(self.tree)
        if revision:
            git("checkout", "--quiet", revision, folder=self.tree)
        else:
            copy_files(
                map(Path, git("ls-files", "-moz", "--exclude-standard").split("\0")[:-1]), self.tree
            )

    def run(self, command, folder=None, **environment):
        environment |= isolated() | {"PYTHONPATH": str(self.tree / "src")}
        options = {"cwd": folder or self.tree, "env": environment, "text": True}
        start = time.perf_counter()
        done = subprocess.run(command, shell=True, capture_output=True, **options)
        if done.returncode:
            sys.exit(f"`{command}` failed:\n{done.stdout}{done.stderr}")
        return time.perf_counter() - start, done.stdout

    def make(self, shared):
        seconds, _ = self.run(MAKE)
        return seconds, (self.tree / "results/demo/table1.csv").read_text()

    def fixed(self, shared):
        """A run's share of demo's train, decode and score stages, with one step and one word."""
        with edited(self.tree) as params:
            overlay(params, {"train": {"max_steps": 1}, "tokenise": {"max_words": 1}})
            params["decode"]["compare_beams"] = {}
        _, listing = self.run("dvc repro --dry --force --single-item train decode score")
        seconds, _ = self.run(" && ".join(re.findall(r"(?m)^> (.*)", listing)), BOXCAP_CORES="1")
        return seconds / len(params["systems"]), None

    def photos(self, shared, name="own"):
        """`own` has `plus` as 0.1.0 defines it: with boxes, and no judge."""
        data = shlex.join(["--images", f"{shared}/photos", "--captions", f"{shared}/captions.csv"])
        start = f"boxcap init {name} {data} && cd {name} && boxcap preset --systems plus"
        seconds, _ = self.run(start, self.folder)
        if name == "own" and not self.released:
            with edited(self.folder / name) as params:
                del params["systems"]["plus"]["judge"]
                params["features"]["siglip"]["regions"] = "boxes"
        seconds += self.run(MAKE.removeprefix("boxcap preset && "), self.folder / name)[0]
        return seconds, (self.folder / name / "results" / name / "table1.csv").read_text()

    def _caption(self, shared, count, experiment="released/own"):
        model = next(shared.glob(f"{experiment}/models/*/plus-0"))
        files = sorted(shared.glob("photos/*"))[:count]
        return self.run(
            shlex.join(map(str, ["boxcap", "caption", "--model", model, *files])), shared
        )

    def one_photo(self, shared):
        return self._caption(shared, 1)

    def hundred_photos(self, shared):
        return self._caption(shared, 100)

    def judged_photos(self, shared):
        """Each with its own `plus`, as is the next."""
        return self.waited["photos"] if self.released else self.photos(shared, "judged")[0], None

    def judged_hundred(self, shared):
        if self.released:
            return self.waited["hundred_photos"], None
        return self._caption(shared, 100, "today/judged")[0], None

    def nothing(self, shared, seeds=3):
        """`dvc repro` with 14 rows that are up to date. Small files stand for their outputs."""
        self.run(f"boxcap preset coco-mini --discard --seeds {','.join(map(str, range(seeds)))}")
        with edited(self.tree) as params:
            if not self.released:
                del params["systems"]["transformer"]
        (self.tree / "dvc.lock").unlink()
        with chdir(self.tree):
            nodes = resolve(read_params()).values()
            for out in (Path(out) for node in nodes if node.kind != "plan" for out in node.outs):
                if out.suffix:
                    out.unlink(missing_ok=True)
                    write_text(out, "{}")
                else:
                    out.mkdir(parents=True, exist_ok=True)
            for dep in (Path(dep) for node in nodes for dep in node.deps):
                is_file = dep.suffix or dep.match("plans/*/features/*")
                if is_file and not dep.exists() and "stages" not in dep.parts:
                    write_text(dep, "{}")
        self.run("(! grep -q 'boxcap plan' dvc.yaml || boxcap plan) && dvc commit --force")
        times, said = zip(*(self.run("dvc repro") for _ in range(3)), strict=True)
        if ran := re.findall(r"Running stage '(?!plan@).*", "".join(said)):
            sys.exit(f"It was not up to date: {ran}")
        return min(times), None

    def nothing_at_ten_seeds(self, shared):
        return self.nothing(shared, 10)


def link_photos(coco, shared, count=300):
    captions = read_json(coco / "annotations/captions_val2017.json")["annotations"]
    files = {int(file.stem): file for file in sorted(coco.glob("val2017/*.jpg"))[:count]}
    (shared / "photos").mkdir()
    for file in files.values():
        (shared / "photos" / file.name).symlink_to(file)
    rows = [(files[n["image_id"]].name, n["caption"]) for n in captions if n["image_id"] in files]
    with (shared / "captions.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("image", "caption"), *rows])


# A wait needs the first of its group to have run.
GROUPS = {
    "demo": ("make", "fixed"),
    "photos": ("photos", "one_photo", "hundred_photos", "judged_photos", "judged_hundred"),
    "nothing": ("nothing", "nothing_at_ten_seeds"),
}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.waits", description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--output", type=Path, default=Path("bench.json"))
    parser.add_argument("--keep", action="store_true", help="leave the experiments in place")
    options, coco = parser.parse_args(), os.environ.get("COCO_DIR")
    for group in (group for group in options.groups if coco or group != "photos"):
        with tempfile.TemporaryDirectory(prefix=f"{group}-", delete=not options.keep) as folder:
            shared = Path(folder)
            both = Checkout(shared / "released", RELEASE), Checkout(shared / "today", None)
            if group == "photos":
                link_photos(Path(coco).expanduser().absolute(), shared)
            for wait in GROUPS[group]:
                (before, expected), (now, found) = (getattr(each, wait)(shared) for each in both)
                both[0].waited[wait] = before
                result = {"released_s": before, "today_s": now, "speedup": before / now}
                result = {key: round(value, 2) for key, value in result.items()}
                result |= {"same_answer": expected == found} if expected else {}
                print(wait, result, flush=True)
                report = read_json(options.output) if options.output.exists() else {}
                report.setdefault("waits", {})[wait] = result
                write_json(options.output, report, indent=1)


main()
