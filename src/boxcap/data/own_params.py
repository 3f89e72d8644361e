"""The params of a new experiment on a user's own data."""

from pathlib import Path
from typing import Any

from boxcap.data.own import OwnData
from boxcap.errors import BoxcapError

_FEW = 0.05  # More problems than this share of the captions is a wrong file, not some bad rows.


def suited_params(images: int, captions: int) -> dict[str, Any]:
    """Settings for this many train images and captions, between coco-mini's and the paper's."""
    batch = 100 if captions >= 2000 else 25
    epoch = max(30, captions // batch)  # Even a few images need some hundreds of steps.
    hidden = 128 if captions < 2000 else 256 if captions < 20_000 else 512
    return {
        "tokenise": {"min_count": 1 if captions < 1000 else 2 if captions < 5000 else 5},
        "detect": {"size": 320, "shard_images": min(4096, max(32, images // 6))},
        "train": {
            "hidden": hidden if captions < 200_000 else 1000,
            "batch": batch,
            "lr": 0.01 if batch == 100 else 0.003,  # Small batches diverge at the paper's rate.
            "eval_every": min(2000, 5 * epoch),
            "max_steps": 40 * epoch,
        },
    }


def _accept(source: OwnData) -> bool:
    """Whether some rows are to be left out. The user is told which."""
    dataset, listing = source.usable, "\n".join(map(str, source.problems))
    bad = sum(problem.blocking for problem in source.problems)
    good = sum(len(example.captions) for examples in dataset.values() for example in examples)
    if bad > _FEW * (good + bad) or source.shortage():
        last = source.shortage() or f"{bad} problems, beside {good} usable captions"
        raise BoxcapError(f"{listing}\n{last}. Nothing was created.".strip())
    for line in (*source.notes, *source.problems):
        print(line)
    if bad:
        print(f"Setting data.skip_bad_images, so that these {bad} are named and left out.")
    return bool(bad)


def _caption_links(files: list[str]) -> dict[str, str]:
    names = ["captions"] if len(files) == 1 else [f"captions-{n + 1}" for n in range(len(files))]
    return {
        f: f"inputs/{name}{Path(f).suffix.lower()}" for f, name in zip(files, names, strict=True)
    }


def own_params(source: OwnData) -> tuple[dict[str, Any], dict[str, Path]]:
    """What differs from the demo's params, and links that keep local paths out of the results."""
    given, train = source.settings, source.usable["train"]
    captions = _caption_links(given.caption_files())
    lists = {split: f"inputs/{split}-list.txt" for split in given.split_lists}
    data = given.model_dump() | {
        "images": "inputs/images",
        "captions": list(captions.values()),
        "split_lists": lists,
        "file_splits": {captions[file]: split for file, split in given.file_splits.items()},
        "skip_bad_images": _accept(source),
    }
    sizes = len(train), sum(len(example.captions) for example in train)
    colour = list(source.survey(source.usable).mean_colour)
    changes = {
        "data": {"source": "files"} | data,
        "extract": {"mask_colour": colour},
        **suited_params(*sizes),
    }
    links = {"inputs/images": given.images} | {link: file for file, link in captions.items()}
    links |= {lists[split]: path for split, path in given.split_lists.items()}
    return changes, {link: Path(path).absolute() for link, path in links.items()}
