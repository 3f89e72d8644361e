"""An attention LSTM that also knows how well each word of its vocabulary fits each slot.

The first part of an annotation and the word vectors lie in one space, so their cosine names objects
that the train captions hold only a few times. The decoder learns when to trust it.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boxcap.data.vocabulary import SPECIAL
from boxcap.models.base import Decoder, Memory, Spec, State, Step
from boxcap.models.layers import (
    Recurrent,
    by_caption,
    dot_energy,
    lstm_cell,
    softmax_mask,
    weighted_sum,
)

_SHARPNESS = 16  # Brings the cosines' spread to about one.
_TIE = 0.15  # How much of a word's input vector also stands in its output weights.


class Grounding(Decoder):
    """A decoder that has each word's vector."""

    VARIANCE = 256 + 5  # Five are the geometry's. Twice as much scored lower on val.
    word_vectors: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.register_buffer("word_vectors", torch.zeros(spec.words, spec.widths[0]))

    def set_word_vectors(self, vectors: Tensor) -> None:
        unit = F.normalize(vectors, dim=-1)
        self.word_vectors[len(SPECIAL) :] = F.normalize(unit - unit.mean(0), dim=-1)

    def standardise(self, annotations: Tensor) -> Tensor:
        """The first part stands twice: the copy for the cosines has no dropout."""
        centred = (annotations.to(self.mean.dtype) - self.mean)[..., : self.spec.widths[0]]
        return torch.cat([super().standardise(annotations), F.normalize(centred, dim=-1)], -1)

    def with_fits(self, standardised: Tensor) -> tuple[Tensor, Tensor]:
        """The annotations alone, and how well each word fits each."""
        annotations, directions = standardised.split([self.spec.width, self.spec.widths[0]], -1)
        return annotations, (_SHARPNESS * directions @ self.word_vectors.T).to(annotations.dtype)


class Grounded(Grounding):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        size = spec.hidden
        self.from_vector = nn.Linear(spec.widths[0], size, bias=False)
        nn.init.normal_(self.from_vector.weight, std=0.25)
        nn.init.normal_(self.embedding.weight, std=0.05)
        nn.init.normal_(self.classifier.weight, std=0.01)
        self.slot = nn.Linear(spec.width, 2 * size)  # its key, then its value
        self.from_picture = nn.Linear(spec.width, 4 * size, bias=False)
        self.from_word = nn.Linear(size, 4 * size)
        self.from_hidden = Recurrent(size, 4 * size)
        self.from_output = nn.Linear(size, 2 * size + 2)  # the query, L_h, and two gains
        self.from_output.bias.data[-2:] = 0.3

    def prepare(self, annotations: Tensor, present: Tensor) -> tuple[Memory, State]:
        annotations, fits = self.with_fits(annotations)
        keys, values = self.slot(annotations).to(annotations.dtype).chunk(2, -1)
        memory = {
            "keys": keys * self.spec.hidden**-0.5,
            "values": values.contiguous(),
            "fits": fits,
            "picture": self.from_picture(annotations[:, -1]),  # The last slot is the whole image.
            "mask": softmax_mask(present, annotations.dtype),
            "tied": self.classifier.weight + _TIE * self.from_vector(self.word_vectors),
        }
        zeros = annotations.new_zeros(len(present), self.spec.hidden)
        return memory, {"hidden": zeros, "cell": zeros}

    def embed(self, words: Tensor) -> Tensor:
        embedded = self.embedding(words) + self.from_vector(self.word_vectors[words])
        return torch.cat([self.from_word(embedded), embedded], -1)

    def step(self, memory: Memory, image: Tensor, state: State, word: Tensor) -> Step:
        gates, embedded = word.split(4 * self.spec.hidden, -1)
        gates = gates + by_caption(memory, "picture", image)
        hidden, cell = lstm_cell(gates, state["cell"], self.from_hidden(state["hidden"]))
        output = {"hidden": hidden, "embedded": embedded, "image": image}
        return Step({"hidden": hidden, "cell": cell}, output)

    def attend(self, memory: Memory, output: State) -> tuple[Tensor, Tensor]:
        """The logits and the attention. The LSTM sees neither, so they are no part of `step`."""
        size, image = self.spec.hidden, output["image"]
        asked = self.from_output(self.dropout(output["hidden"]))
        query, own, gain, whole_gain = asked.split([size, size, 1, 1], -1)
        energy = dot_energy(memory["keys"], image, query)
        alpha = (energy + by_caption(memory, "mask", image)).softmax(-1)
        deep = own + output["embedded"] + weighted_sum(memory["values"], image, alpha)
        gate = gain * alpha + F.pad(whole_gain, (self.spec.slots - 1, 0))  # (captions, slots)
        logits = F.linear(self.dropout(deep), memory["tied"], self.classifier.bias)
        return logits.to(memory["fits"].dtype).add_(
            weighted_sum(memory["fits"], image, gate)
        ), alpha

    def read_out(self, memory: Memory, output: State) -> Tensor:
        return self.attend(memory, output)[0]

    def predict(self, memory: Memory, step: Step) -> tuple[Tensor, Tensor]:
        return self.attend(memory, cast(State, step.output))


VARIANTS = {None: Grounded}
