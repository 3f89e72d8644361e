"""Of a decoder's own samples, the one that is likeliest to agree with what people would write.

Beam search finds the most probable caption, which is short and vague. This finds the best expected
CIDEr, with the other samples and similar train images' captions standing in for the references.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched, islice

import numpy as np
import torch
from torch import Tensor

from boxcap.data.repeats import is_clumsy, often_repeated, repeats_content
from boxcap.data.vocabulary import END
from boxcap.decoding.beam import BeamSearch, Hypothesis
from boxcap.decoding.judging import nll_of
from boxcap.decoding.sampling import Sampler
from boxcap.decoding.settings import ConsensusSettings, DecodeSettings
from boxcap.decoding.stepping import images_at_once
from boxcap.models.folder import Model
from boxcap.models.neighbours import Neighbours
from boxcap.models.view import FeatureView
from boxcap.scoring.cider import Cider, Frequencies, among_themselves


def agreement(
    samples: Sequence[str], neighbours: Sequence[str], share: float, frequencies: Frequencies
) -> np.ndarray:
    """Each sample's mean CIDEr against the other samples, mixed with that against `neighbours`."""
    counts = Counter(samples)
    pool = Cider([[*counts, *neighbours]], frequencies).references
    vote = (1 - share if neighbours else 1) / (len(samples) - 1)  # of each other sample
    votes = [vote * n for n in counts.values()] + [share / len(neighbours) for _ in neighbours]
    totals, own = among_themselves(pool, np.array(votes))
    by_text = dict(zip(counts, (totals - vote * own)[: len(counts)], strict=True))
    return np.array([by_text[text] for text in samples])


def _unwanted(model: Model, neighbours: Neighbours) -> Callable[[list[str]], bool] | None:
    """Which samples may vote but not win."""
    if model.judge:  # Only then are the captions known to be English.
        return is_clumsy
    if not model.system.judge:
        return None
    images = range(min(1000, len(neighbours.directions)))
    texts = [model.vocabulary.spaced(own) for n in images for own in neighbours.tokens.captions(n)]
    return partial(repeats_content, others=often_repeated(texts))


class Consensus:
    def __init__(self, model: Model, neighbours: Neighbours, settings: ConsensusSettings) -> None:
        self.vocabulary, self.neighbours, self.settings = model.vocabulary, neighbours, settings
        self.judge, self._unwanted = model.judge, _unwanted(model, neighbours)
        self._vote = vote = settings.vote(bool(model.judge))
        self._draw = Sampler(model.decoder, settings.samples, vote.temperature, model.max_words)
        self._images = images_at_once(model.decoder, settings.samples, model.max_words)
        if self.judge:
            judged = images_at_once(self.judge, settings.judged, model.max_words)
            self._images = min(self._images, judged)

    def over(self, features: FeatureView, rows: Sequence[int]) -> Iterator[Hypothesis]:
        for batch in batched(rows, self._images):
            given = features[batch]
            ranked = list(self.candidates(*given))
            if not self.judge:
                yield from (own[0] for own in ranked)
                continue
            nll = nll_of(self.judge, *given, [[h.words for h in own] for own in ranked])
            for own, theirs in zip(ranked, nll, strict=True):
                agreed = np.log(np.maximum([h.score for h in own], 1e-9))
                yield own[int((agreed - self.settings.fluency * theirs).argmax())]

    def candidates(self, annotations: Tensor, present: Tensor) -> Iterator[list[Hypothesis]]:
        """Each image's best few distinct samples, the best first."""
        settings, text, share = self.settings, self.vocabulary.spaced, self._vote.neighbour_share
        drawn = self._draw(annotations, present)
        similar = self.neighbours.similar(annotations, self._vote.neighbours)
        attention = drawn.attention.to("cpu", torch.float32)
        for padded, alpha, near in zip(drawn.words.tolist(), attention, similar, strict=True):
            samples = [caption[: [*caption, END].index(END)] for caption in padded]
            texts, votes = list(map(text, samples)), list(map(text, near))
            scores = agreement(texts, votes, share, self.neighbours.frequencies)
            order = list({texts[n]: n for n in np.argsort(-scores, kind="stable")}.values())
            if unwanted := self._unwanted:
                sound = (n for n in order if not unwanted(texts[n].split()))
                order = list(islice(sound, settings.judged)) or order
            yield [
                Hypothesis(samples[n], float(scores[n]), alpha[n, : len(samples[n])].clone())
                for n in order[: settings.judged if self.judge else 1]
            ]


def search_for(model: Model, settings: DecodeSettings) -> BeamSearch | Consensus:
    if model.neighbours:
        return Consensus(model, model.neighbours, settings.consensus)
    return BeamSearch(model.decoder, settings.beam, model.max_words)
