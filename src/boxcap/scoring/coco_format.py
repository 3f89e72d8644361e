"""Reading anyone's references and results in COCO's formats."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from boxcap.data.manifest import ImageId
from boxcap.data.own import MAX_CAPTION
from boxcap.data.text import parse_json, read_text
from boxcap.errors import BoxcapError


def _image_id(value: ImageId) -> ImageId:
    """42 and "42" are one image."""
    return int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 20 else value


def read_results(path: Path) -> list[tuple[ImageId, str]]:
    """A list of image_id and caption, alone or under `annotations`."""
    document: Any = parse_json(read_text(path), path)
    entries = document.get("annotations") if isinstance(document, dict) else document
    if not isinstance(entries, list) or not entries:
        raise BoxcapError(f"{path} holds no list of entries with image_id and caption.")
    pairs = []
    for number, entry in enumerate(entries, 1):
        match entry:
            case {"image_id": int() | str() as image, "caption": str() as caption}:
                if len(caption) > MAX_CAPTION:
                    raise BoxcapError(
                        f"{path}, entry {number}: over the limit of {MAX_CAPTION} characters."
                    )
                pairs.append((_image_id(image), caption))
            case _:
                raise BoxcapError(
                    f"{path}, entry {number}: it needs an image_id and a caption text."
                )
    return pairs


def read_references(path: Path) -> dict[ImageId, list[str]]:
    references = defaultdict(list)
    for image, caption in read_results(path):
        references[image].append(caption)
    return dict(references)
