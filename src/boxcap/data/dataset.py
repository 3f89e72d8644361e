"""Captioned images, and their form on disk: COCO's caption format, one file per split."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from boxcap.data.manifest import SPLITS, ImageId, Split
from boxcap.files import json_text, read_json, write_text


@dataclass(slots=True)
class Example:
    id: ImageId
    file: str
    split: Split
    captions: dict[int, str] = field(default_factory=dict)  # by annotation id
    facts: dict[str, Any] = field(default_factory=dict)  # what else the source knows of the image


Dataset = dict[Split, list[Example]]


def by_split(examples: Iterable[Example]) -> Dataset:
    """Sorted by id, so that the order of a caption file changes nothing."""
    ordered = sorted(examples, key=lambda example: (isinstance(example.id, str), example.id))
    return {split: [e for e in ordered if e.split == split] for split in SPLITS}


def split_text(examples: list[Example]) -> str:
    images = [{"id": e.id, "file_name": e.file, "split": e.split, **e.facts} for e in examples]
    annotations = [
        {"id": number, "image_id": example.id, "caption": caption}
        for example in examples
        for number, caption in example.captions.items()
    ]
    return json_text({"images": images, "annotations": annotations})


def save_dataset(folder: Path, dataset: Dataset) -> None:
    for split, examples in dataset.items():
        write_text(folder / f"{split}.json", split_text(examples))


def load_split(path: Path) -> list[Example]:
    saved = read_json(path)
    examples = [
        Example(image.pop("id"), image.pop("file_name"), image.pop("split"), facts=image)
        for image in saved["images"]
    ]
    by_id = {example.id: example for example in examples}
    for note in saved["annotations"]:
        by_id[note["image_id"]].captions[note["id"]] = note["caption"]
    return examples


def load_dataset(folder: Path) -> Dataset:
    return {split: load_split(folder / f"{split}.json") for split in SPLITS}


def references(examples: Iterable[Example]) -> dict[ImageId, list[str]]:
    return {example.id: list(example.captions.values()) for example in examples}
