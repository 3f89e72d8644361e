"""Intervals on simulated scores, whose true mean is known. `pytest -s` prints the coverage."""

import numpy as np
import pytest

from boxcap.reporting.claims import Lead, verdict
from boxcap.scoring.intervals import Estimate, Seeds, estimate

IMAGES, TRIALS = 300, 600


def systems(rng, seeds, spreads):
    """Skewed scores with a mean of 50, which share each image's difficulty, as CIDEr's do."""
    difficulty = rng.exponential(40, IMAGES)
    for spread in spreads:
        noise = rng.exponential(10, IMAGES) + rng.normal(0, 25, (seeds, IMAGES))
        yield difficulty + noise + rng.normal(0, spread, (seeds, 1))


@pytest.mark.parametrize(
    ("seeds", "first", "others", "least"),
    [(1, 0, 0, 0.93), (3, 0, 0, 0.93), (3, 1.5, 1.5, 0.93), (3, 3, 3, 0.93), (3, 4.5, 1.5, 0.9)],
)
def test_intervals_cover_the_truth_about_95_times_in_100(seeds, first, others, least):
    rng, covered = np.random.default_rng(0), []
    for _ in range(TRIALS):
        rows = list(systems(rng, seeds, [first, *[others] * 12]))
        pool = Seeds.pooled(rows)
        alone, gap = (estimate(rows[0], minus, pool).interval() for minus in (None, rows[1]))
        covered.append([alone[0] < 50 < alone[1], gap[0] < 0 < gap[1]])
    print(seeds, first, others, rates := np.mean(covered, 0))
    assert least <= rates.min() <= rates.max() <= 0.985


def test_twelve_comparisons_together_raise_few_alarms_and_a_real_gap_is_found():
    rng, alarms = np.random.default_rng(1), 0
    for _ in range(200):
        paper, *others = rows = list(systems(rng, 3, [1.5] * 13))
        pool = Seeds.pooled(rows)
        intervals = [estimate(other, paper, pool).interval(12) for other in others]
        alarms += any(not low < 0 < high for low, high in intervals)
    assert alarms / 200 <= 0.07
    assert estimate(others[0] + 12, paper, pool).interval(12)[0] > 0


def test_the_formula_gives_what_a_paired_bootstrap_does():
    one, other = systems(np.random.default_rng(2), 1, [0, 0])
    drawn = np.random.default_rng(0).integers(IMAGES, size=(5000, IMAGES))
    literal = (one - other)[0, drawn].mean(1).std()
    assert estimate(one, other).error == pytest.approx(literal, rel=0.03)


def test_pooling_narrows_what_three_seeds_leave_wide():
    rows = list(systems(np.random.default_rng(3), 3, [3] * 13))
    pool = Seeds.pooled(rows)
    assert pool.freedom == 26
    assert pool.variance == pytest.approx(np.mean([x.mean(1).var(ddof=1) for x in rows]))
    widths = [[np.ptp(estimate(x, rows[0], p).interval()) for x in rows[1:]] for p in (pool, None)]
    assert max(widths[0]) < max(widths[1])


def leads(*values, floor=0):
    """Each is ±1.96, and ±2.39 when corrected for three."""
    return [Lead.of(Estimate(value, 1, 1e6), len(values), floor, 5) for value in values]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((2.1, 2.1, 2.1), "supported"),  # Ahead in every one needs no correction.
        ((9, 9, -2.1), "level"),  # Behind in one does.
        ((9, 9, -2.5), "contradicted"),
        ((9, 0, 1), "level"),
        ((-2.1,), "contradicted"),
    ],
)
def test_a_claim_needs_every_lead_and_falls_with_one(values, expected):
    assert verdict(leads(*values)) == expected


def test_a_wide_interval_decides_nothing_and_comparable_has_its_own_line():
    wide = Lead.of(Estimate(1, 3, 1e6), 2, 0, 5)
    assert verdict([wide, *leads(9)]) == "inconclusive"
    assert verdict(leads(-2, floor=-5)) == "supported"
    assert verdict(leads(-4, floor=-5)) == "inconclusive"
