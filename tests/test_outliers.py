"""What the plain audit flags, on generated scores."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import page as generated
from boxcap.auditing.outliers import outliers
from boxcap.data.vocabulary import Vocabulary
from boxcap.reporting.results import Run


@pytest.fixture
def evidence():
    made = generated.experiment(300, {name: generated.SYSTEMS[name] for name in ("nic", "a_b")})
    words = Vocabulary.load(generated.COMMITTED / "vocabulary.txt")
    return replace(made, results=replace(made.results, vocabulary=words))


def scale(evidence, seeds, factor):
    for key in ((Run("nic", seed), "test", "caption") for seed in seeds):
        ciders = factor * np.array(evidence.scored[key].ciders)
        evidence.scored[key] = evidence.scored[key]._replace(ciders=ciders.tolist())


def test_a_seed_that_is_a_little_behind_is_not_flagged(evidence):
    scale(evidence, [1], 0.82)
    assert list(outliers(evidence)) == []


@pytest.mark.parametrize("factor", [0.55, 1.5])
def test_a_seed_far_from_the_others_is_flagged(evidence, factor):
    scale(evidence, [1], factor)
    assert {run for run, why in outliers(evidence) if "other seeds" in why} == {Run("nic", 1)}


def test_seeds_that_are_all_far_from_val_are_flagged(evidence):
    scale(evidence, [0, 1, 2], 3)
    assert ["on val" in why for _, why in outliers(evidence)] == [True] * 3


def test_references_passed_off_as_captions_are_flagged_even_with_their_rare_words_cut(evidence):
    pairs = zip(
        evidence.results.captions[Run("nic", 2), "test"], evidence.dataset["test"], strict=True
    )
    for result, example in list(pairs)[:120]:
        number, text = next(iter(example.captions.items()))
        result["caption"], example.captions[number] = text, f"Xylophonic {text}."
    assert list(outliers(evidence)) == [
        (Run("nic", 2), "120 of nic-2's 300 test captions are references, word for word")
    ]
