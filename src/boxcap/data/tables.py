"""Captions in delimited text: CSV, TSV, Flickr8k's token file and Flickr30k's table."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from boxcap.data.rows import IMAGE_NAME, Columns, Problem, Row, find_columns
from boxcap.errors import BoxcapError

_DELIMITERS = "\t|;,"
_TITLE_LINES = 30
_NUMBERED = re.compile(r"#\d+$")  # Flickr8k writes 123.jpg#0


class _Table(NamedTuple):
    delimiter: str
    columns: Columns
    width: int
    start: int  # the first line of data
    quoted: bool


def _names_image(line: str, delimiter: str) -> bool:
    return bool(IMAGE_NAME.search(_NUMBERED.sub("", line.partition(delimiter)[0].strip('" '))))


def _recognise(lines: Sequence[str], path: Path) -> _Table:
    filled = [(at, line.rstrip()) for at, line in enumerate(lines[:_TITLE_LINES]) if line.strip()]
    for (at, line), delimiter in product(filled, _DELIMITERS):
        cells = next(csv.reader([line[:10_000].rstrip(delimiter)], delimiter=delimiter))
        if columns := find_columns(cells):
            return _Table(delimiter, columns, len(cells), at + 1, quoted=delimiter != "|")
        if len(cells) == 2 and (columns := find_columns([*cells, "caption"])) and columns.split:
            raise _no_header(path, f"Line {at + 1} has no caption column.")
        if len(cells) > 1 and _names_image(line, delimiter):
            if len(cells) == 2 or (_NUMBERED.search(cells[0]) and delimiter != "\t"):
                # The token file quotes nothing. A spreadsheet's export may.
                raw = delimiter == "\t" and bool(_NUMBERED.search(cells[0])) and line[0] != '"'
                return _Table(delimiter, Columns(0, [1], None), 2, at, quoted=not raw)
            if cells[1].strip():
                raise _no_header(path, f"Line {at + 1} is already data, in {len(cells)} columns.")
    raise _no_header(path, f"It begins with {filled[0][1][:80]!r}." if filled else "It is empty.")


def _no_header(path: Path, detail: str) -> BoxcapError:
    return BoxcapError(
        f"{path}: found no header with an image column (image, file_name, ...) and a caption "
        f"column (caption, text, ...). {detail}"
    )


def _records(lines: Sequence[str], table: _Table) -> Iterator[tuple[int, list[str]]]:
    at = table.start
    while at < len(lines):
        cells, used = lines[at].rstrip("\r\n").split(table.delimiter), 1
        if '"' in lines[at] and (table.quoted or lines[at][0] == '"'):
            following = (lines[n] for n in range(at, min(at + 100, len(lines))))
            reader = csv.reader(
                following, delimiter=table.delimiter, strict=True, skipinitialspace=True
            )
            try:
                parsed = next(reader)
                # A stray quote must not swallow the rows after it.
                swallowed = lines[at + 1 : at + reader.line_num]
                if not any(_names_image(line, table.delimiter) for line in swallowed):
                    cells, used = parsed, reader.line_num
            except csv.Error:
                pass  # The quote is part of the caption.
        yield at + 1, cells
        at += used


def read_table(lines: Sequence[str], path: Path) -> Iterator[Row | Problem]:
    table = _recognise(lines, path)
    image, captions, split = table.columns
    for line, cells in _records(lines, table):
        if not "".join(cells).strip() or find_columns(cells) == table.columns:
            continue
        while len(cells) > table.width and not cells[-1].strip():
            cells.pop()
        if len(cells) > table.width and captions == [table.width - 1]:
            cells[table.width - 1 :] = [table.delimiter.join(cells[table.width - 1 :])]
        if len(cells) > table.width or len(cells) <= max(image, captions[0], split or 0):
            shown = table.delimiter.join(cells)[:80]
            message = f"{len(cells)} columns where {table.width} are expected: {shown!r}"
            yield Problem(str(path), line, message)
            continue
        name = _NUMBERED.sub("", cells[image].strip())
        texts = [cells[n] for n in captions if n < len(cells) and cells[n].strip()] or [""]
        for text in texts:
            yield Row(line, name, text, None if split is None else cells[split])
