"""Runs that no honest training is likely to give. Only a rerun can clear one."""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrc, betaincinv

from boxcap.data.manifest import SPLITS
from boxcap.reporting.comparison import ciders_by
from boxcap.reporting.evidence import Evidence
from boxcap.reporting.results import Run
from boxcap.scoring.intervals import estimate

# A run may be off by this many standard errors, plus a share of the score. Seeds differ by more
# than images explain, and a split may be easier than another.
_ERRORS, _SEED_SHARE, _SPLIT_SHARE = 4, 0.15, 0.3
_ANY_MODEL_MATCHES = 0.03  # of its captions, word for word with a reference
_UNLIKELY = 1e-4


def _distances(run: Run, seeds: list[int], test: np.ndarray, val: np.ndarray) -> Iterator[str]:
    """From the system's (seeds, images) scores."""
    mine = np.equal(seeds, run.seed)
    own, on_val = estimate(test[mine]), estimate(val[mine])
    if len(seeds) > 1:
        gap, others = estimate(test[mine] - test[~mine].mean(0)), test[~mine].mean()
        if abs(gap.value) > _ERRORS * gap.error + _SEED_SHARE * max(others, own.value):
            yield f"{run} scores {own.value:.1f} CIDEr, and its other seeds {others:.1f}"
    allowed = _ERRORS * np.hypot(own.error, on_val.error)
    if abs(own.value - on_val.value) > allowed + _SPLIT_SHARE * max(own.value, on_val.value):
        yield f"{run} scores {own.value:.1f} CIDEr on test, and {on_val.value:.1f} on val"


def _matches(evidence: Evidence) -> dict[tuple[Run, str], list[bool]]:
    """Whether each caption is one of its image's references.

    Words outside the vocabulary are left out, as a forger would have to leave them.
    """
    vocabulary = evidence.results.vocabulary
    known = set(vocabulary.entries)

    def plain(text: str) -> tuple[str, ...]:
        return tuple(word for word in vocabulary.normalise(text).split() if word in known)

    answers = {
        (str(split), example.id): set(map(plain, example.captions.values()))
        for split in SPLITS[1:]
        for example in evidence.dataset[split]
    }
    return {
        (run, split): [plain(each["caption"]) in answers[split, each["image_id"]] for each in own]
        for (run, split), own in evidence.results.captions.items()
    }


def outliers(evidence: Evidence) -> Iterator[tuple[Run, str]]:
    """Each suspect run, with what is odd about it."""
    results, matches = evidence.results, _matches(evidence)
    val = ciders_by(evidence.scores("val", variant="caption"), "system")
    seeds = results.params["seeds"]
    for run in (run for run in results.runs if run.system in val):
        for reason in _distances(run, seeds, evidence.test.ciders[run.system], val[run.system]):
            yield run, reason
        # Chance is what the same system does on val, at the most that its count there allows.
        on_val = np.mean([matches[Run(run.system, seed), "val"] for seed in seeds], 0)
        hits, tries = on_val.sum(), len(on_val)
        chance = max(_ANY_MODEL_MATCHES, betaincinv(hits + 1, tries - hits + 1, 0.95))
        count, images = sum(matches[run, "test"]), len(matches[run, "test"])
        if count and bdtrc(count - 1, images, chance) < _UNLIKELY:
            yield run, f"{count} of {run}'s {images} test captions are references, word for word"
