"""COCO with Karpathy's split, and the 1,800-image subset of val2017."""

import csv
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from boxcap.data.coco_files import CocoFiles, image_zip
from boxcap.data.dataset import Dataset, Example, by_split
from boxcap.data.fetch import fetch, fetch_archive
from boxcap.data.manifest import Split
from boxcap.data.settings import Archive, CocoMiniSettings, CocoSettings
from boxcap.data.source import Look, Source, look_at_example
from boxcap.errors import BoxcapError, first_few
from boxcap.parallel import prefetched

_SPLITS: dict[str, Split] = {"train": "train", "restval": "train", "val": "val", "test": "test"}


def _parse(data: bytes, name: str) -> Any:
    def without_sentences(entry: dict[str, Any]) -> dict[str, Any]:
        # Karpathy's file repeats every caption word by word, which would take gigabytes.
        entry.pop("sentences", None)
        return entry

    try:
        return json.loads(data, object_hook=without_sentences)
    except ValueError as error:
        raise BoxcapError(f"{name} is damaged ({error}). Replace or delete it.") from None


class _Official(Source):
    def __init__(self, files: CocoFiles) -> None:
        self.files = files

    def annotations(self, part: str, archive: Archive) -> Any:
        member = f"annotations/captions_{part}.json"
        data = self.files.read_or_fetch(member, f"annotations_trainval{part[-4:]}.zip", archive)
        return _parse(data, member)

    def select(self, parts: Sequence[str], archive: Archive, splits: Mapping[int, str]) -> Dataset:
        examples, empty = {}, []
        for part in parts:
            official = self.annotations(part, archive)
            for image in official["images"]:
                if (number := image["id"]) in splits:
                    file, size = f"{part}/{image['file_name']}", [image["width"], image["height"]]
                    examples[number] = Example(
                        number, file, _SPLITS[splits[number]], {}, {"size": size}
                    )
            for note in official["annotations"]:
                if note["image_id"] in examples and note["caption"].strip():
                    examples[note["image_id"]].captions[note["id"]] = note["caption"]
                elif note["image_id"] in examples:
                    empty.append(note["id"])
        if empty:
            print(f"Left out {len(empty)} empty captions: {first_few(empty)}.", file=sys.stderr)
        if lacking := [n for n in splits if n not in examples or not examples[n].captions]:
            raise BoxcapError(
                f"COCO's annotations have no captions for {len(lacking)} images of the split: "
                f"{first_few(lacking)}. Use the official files."
            )
        return by_split(examples.values())

    def read(self, file: str) -> bytes:
        return self.files.read(file, image_zip(file))


def _check(data: bytes, example: Example, *, salvage: bool = False) -> Look:
    look = look_at_example(data, example, salvage=salvage)
    # The annotations give the size before any EXIF rotation.
    if sorted(look.size) != sorted(example.facts["size"]):
        raise BoxcapError(f"{example.file} is {look.size}; COCO says {example.facts['size']}")
    return look


class Coco(_Official):
    # The official train2014.zip holds one JPEG whose data stops early.
    _DAMAGED = 167126

    def __init__(self, settings: CocoSettings, files: CocoFiles) -> None:
        super().__init__(files)
        self.settings = settings

    def dataset(self) -> Dataset:
        name = "dataset_coco.json"
        data = self.files.read_or_fetch(name, "caption_datasets.zip", self.settings.karpathy)
        splits = {image["cocoid"]: image["split"] for image in _parse(data, name)["images"]}
        dataset = self.select(("train2014", "val2014"), self.settings.annotations2014, splits)
        # Both detectors were trained on train2017, which holds every image outside val2017.
        val2017 = self.annotations("val2017", self.settings.annotations2017)
        unseen = {image["id"] for image in val2017["images"]}
        for example in dataset["test"]:
            example.facts["in_val2017"] = example.id in unseen
        return dataset

    def fetch(self, files: Sequence[str]) -> None:
        for name in sorted(set(map(image_zip, self.files.missing_images(files)))):
            fetch_archive(getattr(self.settings, Path(name).stem), self.files.downloads / name)

    def look(self, example: Example) -> Look:
        return _check(self.read(example.file), example, salvage=example.id == self._DAMAGED)


class CocoMini(_Official):
    def __init__(self, settings: CocoMiniSettings, files: CocoFiles, ids: Path) -> None:
        super().__init__(files)
        self.settings, self.ids = settings, ids

    def dataset(self) -> Dataset:
        rows = csv.DictReader(self.ids.read_text().splitlines())
        splits = {int(row["image_id"]): row["split"] for row in rows}
        return self.select(("val2017",), self.settings.annotations2017, splits)

    def fetch(self, files: Sequence[str]) -> None:
        if not (missing := self.files.missing_images(files)):
            return
        examples = {e.file: e for split in self.dataset().values() for e in split}

        def fetch_image(file: str) -> None:
            def check(path: Path) -> None:
                _check(path.read_bytes(), examples[file])

            fetch(self.settings.image_url + file, self.files.downloads / file, check)

        for _ in tqdm(prefetched(fetch_image, missing, 8), "images", len(missing), disable=None):
            pass

    def look(self, example: Example) -> Look:
        return _check(self.read(example.file), example)
