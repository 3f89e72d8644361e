"""Reading any caption file. Its format comes from its content."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from boxcap.data.rows import Problem, Row, find_columns
from boxcap.data.tables import read_table
from boxcap.data.text import parse_json, read_text
from boxcap.errors import BoxcapError


def read_captions(path: Path) -> Iterator[Row | Problem]:
    text = read_text(path)
    if not re.match(r"\s*(\{|\[\s*[{\[\]])", text):
        return read_table(_lines(text), path)
    named_lines = path.suffix.lower() in (".jsonl", ".ndjson") and not re.match(r"\s*\[", text)
    if named_lines or re.match(r"\s*\{.*\}\s*\n\s*\{", text[:99_999]):
        return _json_lines(_lines(text), path)
    document = parse_json(text, path)
    if isinstance(document, list):
        return _entries(enumerate(document, 1), path)
    if not isinstance(document.get("images"), list):
        raise BoxcapError(f"{path} has no 'images' list, as COCO's and Karpathy's files do.")
    if "annotations" in document:
        return _coco(document, path)
    return _entries(enumerate(map(_from_karpathy, document["images"]), 1), path)


def _lines(text: str) -> list[str]:
    # str.splitlines would also break at form feeds and U+2028, inside a caption.
    return io.StringIO(text, newline=None).readlines()


def _json_lines(lines: list[str], path: Path) -> Iterator[Row | Problem]:
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield from _entries([(number, json.loads(line, strict=False))], path)
        except (ValueError, RecursionError) as error:
            yield Problem(str(path), number, f"not valid JSON ({error})")


def _from_karpathy(image: Any) -> Any:
    if not isinstance(image, dict) or not isinstance(image.get("sentences"), list):
        return image
    return {
        "file": str(PurePosixPath(str(image.get("filepath", "")), str(image.get("filename")))),
        "caption": [s.get("raw") if isinstance(s, dict) else s for s in image["sentences"]],
        "split": image.get("split"),
        "cocoid": image.get("cocoid"),
    }


def _entries(entries: Iterable[tuple[int, Any]], path: Path) -> Iterator[Row | Problem]:
    for number, entry in entries:
        if not isinstance(entry, dict) or not (columns := find_columns(list(entry))):
            yield Problem(str(path), number, "no image and caption, such as file_name and text")
            continue
        values = list(entry.values())
        split = None if columns.split is None else values[columns.split]
        for value in (values[column] for column in columns.captions):
            for text in (value or [""]) if isinstance(value, list) else [value or ""]:
                if not isinstance(text, str):
                    yield Problem(str(path), number, "the caption is not text")
                    continue
                name, known_id = str(values[columns.image]), entry.get("cocoid")
                known_id = known_id if isinstance(known_id, int) else None
                yield Row(number, name, text, split and str(split), known_id)


def _coco(document: dict[str, Any], path: Path) -> Iterator[Row | Problem]:
    try:
        images = {str(image["id"]): image for image in document["images"]}
        if len(images) < len(document["images"]):
            raise BoxcapError(f"{path}: two of its 'images' have the same id.")
        for number, note in enumerate(document["annotations"], 1):
            if image := images.get(str(note["image_id"])):
                entry = {"file": image["file_name"], "caption": note["caption"]}
                entry |= {"split": image.get("split"), "cocoid": image["id"]}
                yield from _entries([(number, entry)], path)
            else:
                yield Problem(str(path), number, f"image_id {note['image_id']} is not in 'images'")
    except (KeyError, TypeError) as error:
        raise BoxcapError(
            f"{path} is not in COCO's caption format ({error}): each image needs id and "
            "file_name, and each annotation image_id and caption."
        ) from None
