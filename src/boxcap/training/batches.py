"""Batches of whole images with all their captions, packed by length.

A batch is a function of the seed and the step alone, so a resumed run sees the same data.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from boxcap.data.tokens import Tokens
from boxcap.data.vocabulary import END
from boxcap.hardware import to_device

IGNORED = -100  # cross_entropy's default
_BUCKET = 8


class Batch(NamedTuple):
    """Captions come longest first. A packed tensor holds each step's live captions in turn."""

    live: list[int]  # how many captions take each step
    image: Tensor  # (captions,) into the batch's images
    words: Tensor  # (captions, steps) padded with <end>
    weight: Tensor  # (captions,)
    distinct: Tensor  # the words that come before some target
    previous: Tensor  # packed, into `distinct`
    target: Tensor  # packed
    caption: Tensor  # packed


def _round_up(count: int) -> int:
    return count + -count % _BUCKET


def pack(
    captions: list[np.ndarray], image: np.ndarray, device: torch.device, static: bool
) -> Batch:
    """`static` keeps finished captions in the loop, so that few shapes occur and graphs replay."""
    order = sorted(range(len(captions)), key=lambda n: -len(captions[n]))
    lengths = np.array([len(captions[n]) for n in order])
    steps = _round_up(lengths[0]) if static else lengths[0]
    real = np.arange(steps) < lengths[:, None]  # (captions, steps)
    words = np.full(real.shape, END)
    words[real] = np.concatenate([captions[n] for n in order])
    taken = np.ones_like(real) if static else real
    step, caption = np.nonzero(taken.T)
    before = np.where(step > 0, words[caption, step - 1], END)
    distinct, previous = (
        (before, np.arange(len(before))) if static else np.unique(before, return_inverse=True)
    )
    target = np.where(real, words, IGNORED)[caption, step]
    weight = np.full(len(captions), 1 / len(captions), np.float32)
    arrays = (image[order], words, weight, distinct, previous, target, caption.copy())
    return Batch(taken.sum(0).tolist(), *(to_device(array, device) for array in arrays))


class Batches:
    def __init__(self, tokens: Tokens, size: int, seed: int, static: bool = False) -> None:
        self.tokens, self.seed, self.static = tokens, seed, static
        self.total = len(tokens.starts) - 1
        self.size = min(size, self.total)
        self._owner = np.repeat(np.arange(len(tokens.firsts) - 1), np.diff(tokens.firsts))
        self._epoch = lru_cache(2)(self._shuffled)

    def _shuffled(self, epoch: int) -> np.ndarray:
        rank = np.random.default_rng([self.seed, epoch]).permutation(len(self.tokens.firsts) - 1)
        return np.argsort(rank[self._owner], kind="stable")

    def at(self, step: int, device: torch.device) -> tuple[np.ndarray, Batch]:
        """The train images of a step, and their captions. An image may span two batches."""
        places = range(step * self.size, (step + 1) * self.size)
        chosen = [self._epoch(place // self.total)[place % self.total] for place in places]
        images, image = np.unique(self._owner[chosen], return_inverse=True)
        if self.static:
            images = np.resize(images, _round_up(len(images)))
        starts = self.tokens.starts
        captions = [self.tokens.words[starts[n] : starts[n + 1]] for n in chosen]
        return images, pack(captions, image, device, self.static)
