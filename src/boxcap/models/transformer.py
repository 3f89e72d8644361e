"""A transformer (Vaswani et al. 2017) from the slots to the words. It is not a row of the paper."""

import torch
from pydantic import Field
from torch import Tensor, nn

from boxcap.models.base import Memory, Settings, Spec, State, Step
from boxcap.models.causal import Causal, Earlier, first_state
from boxcap.models.layers import Dropout, softmax_mask


def _waves(position: Tensor, like: Tensor) -> Tensor:
    size = like.shape[-1]
    angles = position[:, None] / 10_000 ** (torch.arange(0, size, 2, device=like.device) / size)
    return torch.cat([angles.sin(), angles.cos()], -1)[:, :size].to(like.dtype)


def _to_slots(query: Tensor, pairs: Tensor, mask: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
    """(rows, heads, width) queries attend to (images, slots, 2, heads, width) keys and values."""
    keys, values = pairs.index_select(0, image).unbind(2)
    energy = (keys * query[:, None]).sum(-1) * query.shape[-1] ** -0.5  # (rows, slots, heads)
    alpha = (energy + mask.index_select(0, image)[..., None]).softmax(1)
    return (alpha[..., None] * values).sum(1), alpha.mean(-1)


class _Layer(nn.Module):
    """With each norm before its part, which needs no long warm-up."""

    def __init__(self, size: int, heads: int, widening: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, Dropout(dropout)
        inner = heads * -(-size // heads)
        self.norms = nn.ModuleList(nn.LayerNorm(size) for _ in range(3))
        self.from_word, self.words_out = nn.Linear(size, 3 * inner), nn.Linear(inner, size)
        self.from_slot, self.query = nn.Linear(size, 2 * inner), nn.Linear(size, inner)
        self.slots_out = nn.Linear(inner, size)
        self.feed_forward = nn.Sequential(
            nn.Linear(size, widening * size), nn.ReLU(), nn.Linear(widening * size, size)
        )

    def forward(
        self, x: Tensor, number: int, earlier: Earlier, memory: Memory, image: Tensor
    ) -> tuple[Tensor, Tensor]:
        own = self.from_word(self.norms[0](x)).unflatten(1, (3, self.heads, -1))
        words = earlier.attend(number, own[:, 0], own[:, 1:])
        x = x + self.dropout(self.words_out(words.flatten(1)))
        query = self.query(self.norms[1](x)).unflatten(1, (self.heads, -1))
        slots, alpha = _to_slots(query, memory[f"slots{number}"], memory["mask"], image)
        x = x + self.dropout(self.slots_out(slots.flatten(1)))
        return x + self.dropout(self.feed_forward(self.norms[2](x))), alpha


class Transformer(Causal):
    class Options(Settings):
        layers: int = Field(default=2, ge=1, le=48)
        heads: int = Field(default=4, ge=1, le=128)
        widening: int = Field(default=4, ge=1, le=16)  # of the feed-forward part

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        size, own = spec.hidden, self.options
        self.slot = nn.Sequential(nn.Linear(spec.width, size), nn.LayerNorm(size), self.dropout)
        self.stack = nn.ModuleList(
            _Layer(size, own.heads, own.widening, spec.dropout) for _ in range(own.layers)
        )
        self.norm = nn.LayerNorm(size)

    def prepare(self, annotations: Tensor, present: Tensor) -> tuple[Memory, State]:
        slots, memory = self.slot(annotations), {"mask": softmax_mask(present, annotations.dtype)}
        for number, layer in enumerate(self.stack):
            pairs = layer.get_submodule("from_slot")(slots)
            memory[f"slots{number}"] = pairs.unflatten(-1, (2, self.options.heads, -1))
        no_words = memory["slots0"][:, :0].movedim(1, 3)
        return memory, first_state([no_words] * len(self.stack))

    def embed(self, words: Tensor) -> Tensor:
        embedded: Tensor = 2 * self.embedding(words)  # about as large as the waves
        return embedded

    def layers(self, memory: Memory, image: Tensor, word: Tensor, earlier: Earlier) -> Step:
        x = self.dropout(word + _waves(earlier.position, word))
        for number, layer in enumerate(self.stack):
            x, alpha = layer(x, number, earlier, memory, image)
        return Step({}, self.norm(x), alpha)  # The last layer's attention is the one to show.

    def numbers_held(self, max_words: int) -> int:
        # The cache stands three times: before a step, after it, and reordered.
        return int(6 * self.options.layers * self.spec.hidden * max_words)


VARIANTS = {None: Transformer}
