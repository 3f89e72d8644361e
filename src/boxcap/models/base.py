"""The interface that every decoder offers, so that there is one loop and one beam search."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Named tensors. A Memory holds what no step changes, by image. A State has one row per caption.
Memory = dict[str, Tensor]
State = dict[str, Tensor]

_TOTAL_VARIANCE = 512


@dataclass(frozen=True)
class Spec:
    widths: list[int]  # of each part of an annotation
    slots: int
    words: int
    hidden: int
    dropout: float = 0
    attention_penalty: float = 0
    variant: str | None = None
    feature_dropout: float = 0

    @property
    def width(self) -> int:
        return sum(self.widths)


class Step(NamedTuple):
    state: State
    output: Tensor  # (captions, ...) what `read_out` needs
    attention: Tensor | None = None  # (captions, slots)
    tally: Tensor | None = None  # (captions, ...) summed over each caption's words for `penalty`


class Trace(NamedTuple):
    """A batch after teacher forcing, one row per caption."""

    image: Tensor  # its row of the Memory
    words: Tensor  # (captions, steps) the targets, padded with <end>
    weight: Tensor  # its share of the batch's loss
    surprise: Tensor  # the negative log probability of its words
    tally: Tensor


class Decoder(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        self.register_buffer("mean", torch.zeros(spec.width))
        self.register_buffer("scale", torch.ones(spec.width))
        self.embedding = nn.Embedding(spec.words, spec.hidden)
        nn.init.uniform_(self.embedding.weight, -0.5, 0.5)
        self.dropout = nn.Dropout(spec.dropout)
        self.classifier = nn.Linear(spec.hidden, spec.words)

    def set_statistics(self, mean: Tensor, variance: Tensor) -> None:
        """SGD at the paper's rate diverges on raw fc7, and learns little from unit vectors.

        So each feature is standardised, and the parts share a fixed total variance equally. A
        narrow part is not magnified to fill its share.
        """
        self.mean.copy_(mean)
        widths = self.spec.widths
        for scale, part in zip(self.scale.split(widths), variance.split(widths), strict=True):
            share = min(1, _TOTAL_VARIANCE / len(widths) / len(part))
            # The floor keeps a unit that is nearly dead in train from shouting in test.
            scale.copy_((share / (part + 0.01 * part.mean() + 1e-8)).sqrt())

    def set_word_vectors(self, vectors: Tensor) -> None:
        """What the `embed` stage made of the vocabulary after <end> and <unk>. Most ignore it."""

    def standardise(self, annotations: Tensor) -> Tensor:
        scaled = (annotations.to(self.mean.dtype) - self.mean) * self.scale
        return F.dropout(scaled, self.spec.feature_dropout, self.training)

    def prepare(self, annotations: Tensor, present: Tensor) -> tuple[Memory, State]:
        """Once per image, from standardised (images, slots, width): its memory and first state."""
        raise NotImplementedError

    def embed(self, words: Tensor) -> Tensor:
        """All that depends on the previous word alone. Callers compute it once per word."""
        raise NotImplementedError

    def look(self, memory: Memory, image: Tensor, state: State) -> State:
        """The part of a step that needs no word. Captions that agree so far share it."""
        return state

    def step(self, memory: Memory, image: Tensor, state: State, word: Tensor) -> Step:
        """One word for each caption. `image` is its row of `memory`; `word` is from `embed`."""
        raise NotImplementedError

    def read_out(self, memory: Memory, output: Tensor) -> Tensor:
        """The next word's logits. Training calls this once, for all steps."""
        logits: Tensor = self.classifier(self.dropout(output))
        return logits

    def penalty(self, memory: Memory, trace: Trace) -> Tensor:
        """What each caption adds to the loss beside its words' log probability."""
        return torch.zeros_like(trace.surprise)


def _take(rows: State, index: Tensor) -> State:
    return {name: tensor.index_select(0, index) for name, tensor in rows.items()}


def branch(
    decoder: Decoder, memory: Memory, image: Tensor, state: State, kept: Tensor, parent: Tensor
) -> State:
    """Ready the `kept` rows for their next step, and give each `parent`'s children a copy."""
    return _take(decoder.look(memory, image[kept], _take(state, kept)), parent)


def mean_annotation(annotations: Tensor, present: Tensor) -> Tensor:
    return (annotations * present[..., None]).sum(1) / present.sum(1, keepdim=True)


def weighted_sum(values: Tensor, image: Tensor, weights: Tensor) -> Tensor:
    """Sum each caption's image's (slots, width) values, without a copy of them per caption."""
    slots = values.shape[1]
    rows = image[:, None] * slots + torch.arange(slots, device=image.device)
    weights = weights.to(values.dtype)
    return F.embedding_bag(rows, values.flatten(0, 1), per_sample_weights=weights, mode="sum")


def lstm_cell(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """From the gates' inputs to h and c (eq. 2-6, with the input gate that eq. 4 leaves out)."""
    enter, forget, candidate, leave = gates.chunk(4, -1)
    cell = forget.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
    return leave.sigmoid() * cell.tanh(), cell
