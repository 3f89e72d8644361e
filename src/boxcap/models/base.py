"""The interface that every decoder offers, so that there is one loop and one beam search."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from boxcap.errors import BoxcapError
from boxcap.models.layers import Dropout, Memory, dropout, lstm_cell, mean_annotation, weighted_sum
from boxcap.models.packing import Batch
from boxcap.settings import Settings

__all__ = [
    "Decoder",
    "Memory",
    "Settings",
    "Spec",
    "State",
    "Step",
    "Trace",
    "lstm_cell",
    "mean_annotation",
    "take",
    "weighted_sum",
]

State = dict[str, Tensor]  # Named tensors with one row per caption.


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
    options: dict[str, Any] = field(default_factory=dict)  # for the decoder's own `Options`

    @property
    def width(self) -> int:
        return sum(self.widths)


class Step(NamedTuple):
    state: State
    output: Tensor | State  # (captions, ...) what `read_out` needs
    attention: Tensor | None = None  # (captions, slots)
    extra: Tensor | None = None  # (captions, ...) anything else that `penalty` needs the sum of


class Trace(NamedTuple):
    """A batch after teacher forcing, one row per caption."""

    image: Tensor  # its row of the Memory
    words: Tensor  # (captions, steps) the targets, padded with <end>
    weight: Tensor  # its share of the batch's loss
    nll: Tensor  # the negative log likelihood of its words
    attention_sum: Tensor  # (captions, slots) over its words; empty if the steps give none
    extra_sum: Tensor  # likewise


class Decoder(nn.Module):
    """A subclass defines `prepare`, `embed` and `step`. The other methods have defaults."""

    Options: ClassVar[type[Settings]] = Settings  # what `systems.NAME.options` may hold
    VARIANCE: ClassVar[float] = 512  # of a standardised annotation, in all
    mean: Tensor
    scale: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        if hasattr(self, "look"):
            raise BoxcapError(
                f"the decoder {type(self).__name__} in {type(self).__module__} defines `look`, "
                "which boxcap no longer calls. Rename it `_look`, and begin `step` with "
                "`state = self._look(memory, image, state)`."
            )
        self.spec = spec
        self.options: Any = self.Options.parse(spec.options, "options", "model.json")
        self.register_buffer("mean", torch.zeros(spec.width))
        self.register_buffer("scale", torch.ones(spec.width))
        self.embedding = nn.Embedding(spec.words, spec.hidden)
        nn.init.uniform_(self.embedding.weight, -0.5, 0.5)
        self.dropout = Dropout(spec.dropout)
        self.classifier = nn.Linear(spec.hidden, spec.words)

    def set_statistics(self, mean: Tensor, variance: Tensor) -> None:
        """SGD at the paper's rate diverges on raw fc7, and learns little from unit vectors.

        So each feature is standardised, and the parts share a fixed total variance equally. A
        narrow part is not magnified to fill its share, which goes to the others. So rows that
        differ by such a part still get inputs of one size.
        """
        self.mean.copy_(mean)
        widths, left = self.spec.widths, self.VARIANCE
        parts = zip(self.scale.split(widths), variance.split(widths), strict=True)
        for done, (scale, part) in enumerate(sorted(parts, key=lambda pair: len(pair[0]))):
            left -= (share := min(len(part), left / (len(widths) - done)))
            # The floor keeps a unit that is nearly dead in train from shouting in test.
            scale.copy_((share / len(part) / (part + 0.01 * part.mean() + 1e-8)).sqrt())

    def set_word_vectors(self, vectors: Tensor) -> None:
        """What the `embed` stage made of the vocabulary after <end> and <unk>. Most ignore it."""

    def standardise(self, annotations: Tensor) -> Tensor:
        scaled = annotations.to(self.mean.dtype, copy=True).sub_(self.mean).mul_(self.scale)
        return dropout(scaled, self.spec.feature_dropout, self.training)

    def prepare(self, annotations: Tensor, present: Tensor) -> tuple[Memory, State]:
        """Once per image, from standardised (images, slots, width): its memory and first state."""
        raise NotImplementedError

    def embed(self, words: Tensor) -> Tensor:
        """All that depends on the previous word alone. Callers compute it once per word."""
        raise NotImplementedError

    def step(self, memory: Memory, image: Tensor, state: State, word: Tensor) -> Step:
        """One word for each caption. `image` is its row of `memory`; `word` is from `embed`."""
        raise NotImplementedError

    def unroll(self, memory: Memory, state: State, words: Tensor, batch: Batch) -> Step:
        """Every step of known captions, with their rows end to end. Nobody reads its state."""
        steps: list[Step] = []
        image = batch.parent
        given = words.split(batch.rows), batch.parent.split(batch.rows), batch.regrouped
        for word, parent, regrouped in zip(*given, strict=True):
            if regrouped:
                state = take(state, parent)
                image = image.index_select(0, parent) if steps else parent
            steps.append(self.step(memory, image, state, word))
            state = steps[-1].state
        return Step({}, *map(_end_to_end, list(zip(*steps, strict=True))[1:]))

    def read_out(self, memory: Memory, output: Any) -> Tensor:
        """The next word's logits, from `Step.output`. Training calls this once, for all steps."""
        logits: Tensor = self.classifier(self.dropout(output))
        return logits

    def predict(self, memory: Memory, step: Step) -> tuple[Tensor, Tensor | None]:
        """What a search needs of a step: the next word's logits, and where it looked."""
        return self.read_out(memory, step.output), step.attention

    def numbers_held(self, max_words: int) -> int:
        """For each caption of a search, beyond a recurrent state. It sizes the batches."""
        return 0

    def penalty(self, memory: Memory, trace: Trace) -> Tensor:
        """What each caption adds to the loss beside its words' log probability."""
        return torch.zeros_like(trace.nll)


def _end_to_end(steps: Sequence[Any]) -> Any:
    if isinstance(steps[0], dict):
        return {name: torch.cat([step[name] for step in steps]) for name in steps[0]}
    return None if steps[0] is None else torch.cat(list(steps))


def take(state: State, rows: Tensor) -> State:
    return {name: tensor.index_select(0, rows) for name, tensor in state.items()}
