"""Intervals for a mean score, or a difference of two, that count both images and seeds.

Scores are (seeds, images) arrays.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit


class Estimate(NamedTuple):
    value: float
    error: float  # the standard error
    freedom: float

    def interval(self, comparisons: int = 1) -> tuple[float, float]:
        """95%, for this many comparisons together (Bonferroni)."""
        half = float(stdtrit(self.freedom, 1 - 0.025 / comparisons)) * self.error
        return self.value - half, self.value + half


class Seeds(NamedTuple):
    """How a run's mean score varies with its seed."""

    variance: float
    beyond_images: float  # The noise of one seed on one image is already in the images' variance.
    freedom: int

    @classmethod
    def pooled(cls, systems: Iterable[np.ndarray]) -> Self:
        between = shared = 0.0
        freedom = 0
        for scores in systems:
            seeds, images = scores.shape
            means = scores.mean(1, keepdims=True) - scores.mean()
            between += float(np.square(means).sum())
            residual = scores - scores.mean(0) - means
            shared += float(np.square(residual).sum()) / max(1, images - 1) / images
            freedom += seeds - 1
        return cls(between / max(1, freedom), max(0, between - shared) / max(1, freedom), freedom)


def estimate(
    scores: np.ndarray, minus: np.ndarray | None = None, pool: Seeds | None = None
) -> Estimate:
    """The mean, less another system's on the same images.

    Three seeds say little of their own variance, so it comes from the `pool` of all the rows. A
    row that varies more than the pool keeps its own. With one seed, only the images count.
    """
    paired = scores.mean(0) - (0 if minus is None else minus.mean(0))
    if (images := len(paired)) == 1:  # CIDEr is always 0 there.
        return Estimate(float(paired[0]), 0, 1)
    variance = float(paired.var(ddof=1)) / images
    variance_of_variance, from_pool = variance**2 / (images - 1), 0.0
    for system in (x for x in (scores, minus) if x is not None and len(x) > 1):
        seeds = pool or Seeds.pooled([system])
        variance += max(seeds.beyond_images, Seeds.pooled([system]).beyond_images) / len(system)
        from_pool += seeds.variance / len(system) / seeds.freedom**0.5
    variance_of_variance += from_pool**2  # Satterthwaite's, for Student's t
    freedom = max(1, variance**2 / variance_of_variance) if variance_of_variance else 1
    return Estimate(float(paired.mean()), variance**0.5, freedom)
