"""A user's own images and captions: checked, split, and with nothing dropped silently."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import count
from pathlib import Path

from tqdm import tqdm

from boxcap.data.dataset import Dataset, Example, by_split
from boxcap.data.folders import ImageFolder
from boxcap.data.images import read_bytes
from boxcap.data.manifest import SPLITS, Split
from boxcap.data.readers import read_captions
from boxcap.data.rows import Problem, Row
from boxcap.data.settings import FilesSettings
from boxcap.data.source import Look, Source, look_at
from boxcap.data.text import read_text
from boxcap.data.vocabulary import words
from boxcap.errors import BoxcapError, first_few
from boxcap.files import hash_value
from boxcap.parallel import prefetched

MAX_CAPTION = 5000  # characters
_SPLIT_NAMES: dict[Split, str] = {
    "train": "train(ing)?|restval",
    "val": "val(id(ation)?)?|dev",
    "test": "test(ing)?",
}


def find_split_lists(captions: Path) -> dict[Split, str]:
    """Flickr8k's lists, where they lie beside the caption file."""
    return {
        split: str(path)
        for split, names in _SPLIT_NAMES.items()
        for path in sorted(captions.parent.glob("*"))
        if re.fullmatch(rf"flickr.*\.({names})images\.txt", path.name, re.I)
    }


def drawn_split(file: str, seed: int) -> Split:
    """A tenth each for val and test. It rests on the name alone, so new images move no old one."""
    draw = int(hash_value([seed, file]), 16) % 10
    return "test" if draw == 0 else "val" if draw == 1 else "train"


class OwnData(Source):
    def __init__(self, settings: FilesSettings, home: Path = Path()) -> None:
        self.settings, self.home = settings, home
        self.problems: list[Problem] = []
        self.drawn: list[str] = []  # the images whose split the seed decides
        self._looks: dict[str, Look] = {}

    def read(self, file: str) -> bytes:
        return read_bytes(self.home / self.settings.images / file)

    def look(self, example: Example) -> Look:
        return self._looks[example.file]

    def dataset(self) -> Dataset:
        dataset = self.usable
        listing = "\n".join(map(str, self.problems))
        if any(problem.blocking for problem in self.problems) and not self.settings.skip_bad_images:
            raise BoxcapError(
                f"{listing}\nFix these, or set data.skip_bad_images to leave them out."
            )
        if listing:
            print(f"Left out:\n{listing}", file=sys.stderr)
        if shortage := self.shortage():
            raise BoxcapError(str(shortage))
        return dataset

    def shortage(self) -> Problem | None:
        sizes = {split: len(examples) for split, examples in self.usable.items()}
        if min(sizes.values()) >= 2:
            return None
        found = ", ".join(f"{split} has {size}" for split, size in sizes.items())
        return Problem(self.settings.captions, None, f"each split needs two images, but {found}")

    @cached_property
    def usable(self) -> Dataset:
        """What is left once every fault is set aside and recorded in `problems`."""
        folder = ImageFolder(self.home / self.settings.images)
        rows = self._rows(folder)
        if unused := [file for file in folder.images if file not in rows]:
            message = f"{len(unused)} images have no caption: {first_few(unused)}"
            self.problems.append(Problem(self.settings.images, None, message, blocking=False))
        self._decode(rows)
        splits = self._splits(rows, folder)
        ids = {file: rows[file][0].image_id for file in splits}
        numbered = None not in ids.values() and len(set(ids.values())) == len(ids)
        numbers = count(1)
        return by_split(
            Example(
                id=number if numbered and (number := ids[file]) is not None else file,
                file=file,
                split=splits[file],
                captions={next(numbers): row.caption.strip() for row in rows[file]},
            )
            for file in sorted(self._without_leaks(splits, rows))
        )

    def _report(self, row: Row, message: str) -> None:
        self.problems.append(Problem(self.settings.captions, row.line, message))

    def _rows(self, folder: ImageFolder) -> dict[str, list[Row]]:
        rows, find = defaultdict(list), cache(folder.find)
        for row in read_captions(self.home / self.settings.captions):
            if isinstance(row, Problem):
                self.problems.append(row._replace(file=self.settings.captions))
            elif len(row.caption) > MAX_CAPTION:
                self._report(row, f"the caption is over the limit of {MAX_CAPTION} characters")
            elif re.search("[\ud800-\udfff]", row.caption):
                self._report(row, "the caption holds half of a Unicode character")
            elif not words(row.caption):
                self._report(row, f'the caption of "{row.image}" is empty')
            else:
                try:
                    rows[find(row.image)].append(row)
                except BoxcapError as error:
                    self._report(row, str(error))
        return dict(rows)

    def _decode(self, rows: dict[str, list[Row]]) -> None:
        def attempt(file: str) -> Look | Exception:
            try:
                return look_at(self.read(file))
            except (BoxcapError, OSError) as error:
                return error

        files = list(rows)
        bar = tqdm(files, "checking", disable=None, leave=False)
        for file, look in zip(bar, prefetched(attempt, files), strict=True):
            if isinstance(look, Look):
                self._looks[file] = look
            else:
                self._report(rows.pop(file)[0], f"{file}: {look}")

    def _listed(self, folder: ImageFolder) -> Iterator[tuple[str, Split]]:
        for split, path in self.settings.split_lists.items():
            for line, name in enumerate(read_text(self.home / path).splitlines(), 1):
                try:
                    if name.strip():
                        yield folder.find(name.strip()), split
                except BoxcapError as error:
                    self.problems.append(Problem(path, line, str(error)))

    def _splits(self, rows: dict[str, list[Row]], folder: ImageFolder) -> dict[str, Split]:
        given = {
            file: {(r.split or "").strip().lower() for r in rows[file]} - {""} for file in rows
        }
        for file, listed in self._listed(folder):
            given.get(file, set()).add(listed)
        any_given = any(given.values())
        splits: dict[str, Split] = {}
        for file, names in given.items():
            known = {n: s for n in names for s in SPLITS if re.fullmatch(_SPLIT_NAMES[s], n)}
            if unknown := sorted(names - known.keys()):
                self._report(rows[file][0], f'the split "{unknown[0]}" is not train, val or test')
            elif len(set(known.values())) > 1:
                self._report(rows[file][0], f"{file} is in {' and '.join(sorted(names))}")
            elif any_given and not names:
                self._report(rows[file][0], f"{file} is in no split")
            else:
                splits[file] = next(iter(known.values()), "train")
        if absent := set(SPLITS[1:]) - set(splits.values()):
            self.drawn = [file for file, split in splits.items() if split == "train"]
            draws = ((file, drawn_split(file, self.settings.seed)) for file in self.drawn)
            splits |= {file: split for file, split in draws if split in absent}
        return splits

    def _without_leaks(self, splits: dict[str, Split], rows: dict[str, list[Row]]) -> Iterator[str]:
        """Of one picture in several splits, keep the copies in the last."""
        first: dict[str, str] = {}
        for file in sorted(splits, key=lambda file: -SPLITS.index(splits[file])):
            twin = first.setdefault(self._looks[file].sha256, file)
            if splits[twin] == splits[file]:
                yield file
            else:
                message = f"{file} ({splits[file]}) is the same picture as {twin} ({splits[twin]})"
                self._report(rows[file][0], message)


def open_own_data(images: Path, captions: Path) -> OwnData:
    """With any split lists beside the captions, and the first seed that fills val and test."""
    settings = FilesSettings(
        source="files",
        images=str(images),
        captions=str(captions),
        split_lists=find_split_lists(captions),
        seed=0,
        skip_bad_images=False,
    )
    first = OwnData(settings)
    if first.shortage() is None:
        return first
    for seed in range(1, 1000):
        sizes = Counter(drawn_split(file, seed) for file in first.drawn)
        if min(sizes[split] for split in SPLITS) >= 2:
            return OwnData(settings.model_copy(update={"seed": seed}))
    return first
