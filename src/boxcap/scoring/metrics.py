"""The seven COCO caption scores, times 100, as pycocoevalcap computes them."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from statistics import fmean
from typing import NamedTuple

from boxcap.data.manifest import ImageId
from boxcap.errors import BoxcapError, first_few
from boxcap.scoring.meteor import meteor
from boxcap.scoring.overlap import Overlap
from boxcap.scoring.tokenizer import tokenize

METRICS = ("BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "METEOR", "ROUGE-L", "CIDEr")


class Task(NamedTuple):
    references: Mapping[ImageId, Sequence[str]]
    captions: Sequence[tuple[ImageId, str]]
    cider_only: bool = False


class Scored(NamedTuple):
    scores: dict[str, float]
    ciders: list[float]  # of each image, in the references' order
    brevity_penalty: float = 1


def check_coverage(task: Task) -> None:
    """CIDEr weighs words by the scored set, so a part of a split is not comparable with it."""
    seen: set[ImageId] = set()
    repeated: dict[ImageId, None] = {}
    for image, _ in task.captions:
        if image in seen:
            repeated[image] = None
        seen.add(image)
    faults = {
        "have no caption": [image for image in task.references if image not in seen],
        "have more than one caption": list(repeated),
        "are not in the references": sorted(seen - task.references.keys(), key=str),
    }
    if found := [
        f"{len(ids)} images {how} ({first_few(ids)})" for how, ids in faults.items() if ids
    ]:
        raise BoxcapError("; ".join(found) + ".")


def _tokenised(tasks: Sequence[Task]) -> Iterator[tuple[Overlap, list[str]]]:
    """Each task's references and captions. Tasks with the same references share them."""
    texts = [tuple(map(tuple, task.references.values())) for task in tasks]
    sets = list(dict.fromkeys(texts))
    groups = [list(chain.from_iterable(references)) for references in sets]
    groups += [list(map(dict(task.captions).__getitem__, task.references)) for task in tasks]
    tokens = iter(tokenize(groups))
    prepared = {}
    for references in sets:
        flat = iter(next(tokens))
        by_image = [list(islice(flat, len(of_image))) for of_image in references]
        if not any(map(any, by_image)):
            raise BoxcapError("the references hold no words.")
        prepared[references] = Overlap(by_image)
    return zip(map(prepared.__getitem__, texts), tokens, strict=True)


def _without_meteor(overlap: Overlap, captions: list[str], cider_only: bool) -> Scored:
    ciders = overlap.ciders(captions)
    scores = {"CIDEr": fmean(ciders)}
    if cider_only:
        return Scored(scores, ciders)
    bleus, penalty = overlap.bleus(captions)
    scores |= dict(zip(METRICS[:4], bleus, strict=True)) | {"ROUGE-L": overlap.rouge(captions)}
    return Scored(scores, ciders, penalty)


def score_all[Key](tasks: Mapping[Key, Task]) -> dict[Key, Scored]:
    """Score many runs with one tokenizer run and one METEOR process."""
    for task in tasks.values():
        check_coverage(task)
    runs = dict(zip(tasks, _tokenised(list(tasks.values())), strict=True))
    full = {
        key: list(zip(overlap.references, captions, strict=True))
        for key, (overlap, captions) in runs.items()
        if not tasks[key].cider_only
    }
    with ThreadPoolExecutor(1) as java:
        meteors = java.submit(meteor, list(full.values())) if full else None
        scored = {key: _without_meteor(*runs[key], task.cider_only) for key, task in tasks.items()}
        for key, value in zip(full, meteors.result() if meteors else [], strict=True):
            scores = scored[key].scores | {"METEOR": 100 * value}
            scored[key] = scored[key]._replace(scores={name: scores[name] for name in METRICS})
    return scored
