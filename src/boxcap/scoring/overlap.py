"""BLEU, ROUGE-L and CIDEr, equal to pycocoevalcap's, with the references prepared once."""

import math
from collections.abc import Sequence
from functools import cached_property
from statistics import fmean
from typing import Any

from pycocoevalcap.bleu.bleu_scorer import BleuScorer, cook_refs, cook_test

from boxcap.scoring.cider import Cider

_BETA = 1.2  # how much more ROUGE-L weighs recall than precision


def _common_length(places: dict[str, int], length: int, reference: Sequence[str]) -> int:
    """The longest common subsequence, with a row of the usual table as the bits of a number."""
    row = ones = (1 << length) - 1
    for word in reference:
        if matched := row & places.get(word, 0):
            row = ((row + matched) | (row - matched)) & ones
    return length - row.bit_count()


def _rouge(caption: str, references: Sequence[Sequence[str]]) -> float:
    words = caption.split(" ")
    places: dict[str, int] = {}
    for place, word in enumerate(words):
        places[word] = places.get(word, 0) | 1 << place
    common = [_common_length(places, len(words), reference) for reference in references]
    precision = max(common) / len(words)
    recall = max(n / len(reference) for n, reference in zip(common, references, strict=True))
    return recall and (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision)


class Overlap:
    """Scores, times 100, of one tokenised caption for each image."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        self.references, self._cider = references, Cider(references)

    @cached_property
    def _counts(self) -> list[Any]:
        return [cook_refs(texts) for texts in self.references]

    @cached_property
    def _words(self) -> list[list[list[str]]]:
        return [[text.split(" ") for text in texts] for texts in self.references]

    def ciders(self, captions: Sequence[str]) -> list[float]:
        return [float(score) for score in self._cider.per_image(captions)]

    def bleus(self, captions: Sequence[str]) -> tuple[list[float], float]:
        """BLEU-1 to BLEU-4, and the brevity penalty that is a factor of each."""
        scorer = BleuScorer()
        scorer.ctest = list(map(cook_test, captions, self._counts, strict=True))
        scores = [100 * score for score in scorer.compute_score("closest")[0]]
        written, expected = scorer._testlen, scorer._reflen
        return scores, math.exp(1 - expected / written) if 0 < written < expected else 1

    def rouge(self, captions: Sequence[str]) -> float:
        return 100 * fmean(map(_rouge, captions, self._words, strict=True))
