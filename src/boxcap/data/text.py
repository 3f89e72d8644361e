"""Reading a user's text file, in whatever encoding it was saved."""

import json
from pathlib import Path
from typing import Any

import chardet

from boxcap.errors import BoxcapError

MAX_BYTES = 2**30


def read_text(path: Path) -> str:
    if not path.is_file():
        raise BoxcapError(f"{path} is not a file.")
    if path.stat().st_size > MAX_BYTES:
        raise BoxcapError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB.")
    data = path.read_bytes()
    encoding = chardet.detect(data, max_bytes=MAX_BYTES, prefer_superset=True)["encoding"]
    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise BoxcapError(f"{path} is not text. Save it as CSV or JSON, in UTF-8.") from None


def parse_json(text: str, path: Path) -> Any:
    try:
        return json.loads(text, strict=False)
    except RecursionError:
        raise BoxcapError(f"{path} is nested too deeply to be a caption file.") from None
    except ValueError as error:
        raise BoxcapError(f"{path} is not valid JSON: {error}") from None
