"""The paper's decoder (eq. 2-12), which is Xu et al. 2015's, and their hard variant of it."""

import torch
from torch import Tensor, nn

from boxcap.models.base import Decoder, Memory, Settings, Spec, State, Step, Trace
from boxcap.models.layers import (
    Recurrent,
    additive_energy,
    attended,
    by_caption,
    lstm_cell,
    mean_annotation,
    softmax_mask,
)

# Z·Σα·A = Σα·(Z·A). The right side multiplies by Z once per slot, and the left once per word of
# each caption. An image's five captions hold about this many words.
_WORDS_PER_IMAGE = 40


def _join_query(module: nn.Module, saved: dict[str, Tensor], prefix: str, *_: object) -> None:
    """boxcap 0.1 saved the query as a layer of its own."""
    if (query := saved.pop(f"{prefix}query.weight", None)) is not None:
        name = f"{prefix}from_hidden.weight"
        saved[name] = torch.cat([saved[name], query])


class Soft(Decoder):
    class Options(Settings):
        gate: bool = False  # Xu et al.'s β, which the paper leaves out

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        size = spec.hidden
        self.initial = nn.Linear(spec.width, 2 * size)  # h₀, then c₀
        self.key = nn.Linear(spec.width, size)  # f_att is energy(tanh(key(A) + query(h)))
        self.energy = Recurrent(size, 1)
        self.from_word = nn.Linear(size, 4 * size)  # W and b, of all four gates
        self.from_hidden = Recurrent(size, 5 * size)  # U, then the query
        self.from_context = Recurrent(spec.width, 5 * size)  # Z, then L_z
        self.hidden_out = nn.Linear(size, size, bias=False)  # L_h; L_o is the classifier
        self.gate = nn.Linear(size, 1) if self.options.gate else None
        self.project_first = spec.slots <= _WORDS_PER_IMAGE
        self.register_load_state_dict_pre_hook(_join_query)  # type: ignore[no-untyped-call]

    def prepare(self, annotations: Tensor, present: Tensor) -> tuple[Memory, State]:
        hidden, cell = self.initial(mean_annotation(annotations, present)).tanh().chunk(2, -1)
        values = self.from_context(annotations) if self.project_first else annotations
        memory = {
            "keys": self.key(annotations),  # (images, slots, hidden)
            "values": values,
            "present": present,
            "mask": softmax_mask(present, annotations.dtype),
        }
        return memory, {"hidden": hidden, "cell": cell}

    def embed(self, words: Tensor) -> Tensor:
        embedded = self.embedding(words)
        return torch.cat([self.from_word(embedded), embedded], -1)  # W·E·w + b, then E·w

    def step(self, memory: Memory, image: Tensor, state: State, word: Tensor) -> Step:
        four_gates = 4 * self.spec.hidden
        recurrent, query = self.from_hidden(state["hidden"]).split(four_gates, -1)
        keys, mask = by_caption(memory, "keys", image), by_caption(memory, "mask", image)

        energy = additive_energy(self.energy, keys, query)  # eq. 8
        alpha = (energy + mask).softmax(-1)  # eq. 9-10: (captions, slots)
        weights, extra = self.choose(memory, image, alpha)
        if self.gate:
            weights = weights * self.gate(state["hidden"]).sigmoid()
        context = attended(memory, "values", image, weights)  # eq. 7
        if not self.project_first:
            context = self.from_context(context)  # Either way it is now Z·z, then L_z·z.

        # W·E·w + Z·z + b goes to the gates, and E·w + L_z·z straight to eq. 11.
        gates, shortcut = (word + context).split(four_gates, -1)
        hidden, cell = lstm_cell(gates, state["cell"], recurrent)  # eq. 2-6, with U·h

        output = {"hidden": hidden, "shortcut": shortcut}
        return Step({"hidden": hidden, "cell": cell}, output, alpha, extra)

    def choose(self, memory: Memory, image: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor | None]:
        """The weights of eq. 7, and what else the penalty will need."""
        return alpha, None

    def read_out(self, memory: Memory, output: State) -> Tensor:
        joined = self.hidden_out(self.dropout(output["hidden"])) + output["shortcut"]
        return super().read_out(memory, joined)  # eq. 11

    def penalty(self, memory: Memory, trace: Trace) -> Tensor:
        """The second term of eq. 12, over real words and real slots."""
        if self.spec.slots == 1:  # There is no choice to penalise, only the caption's length.
            return super().penalty(memory, trace)
        neglect = (1 - trace.attention_sum) * memory["present"][trace.image]
        return self.spec.attention_penalty * neglect.square().sum(-1)


class Hard(Soft):
    """Each word looks at one sampled slot, and REINFORCE trains the choice.

    Decoding uses the expected attention, so that a picture always gets the same caption.
    """

    REWARD, ENTROPY, DECAY = 0.1, 0.02, 0.9
    baseline: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.register_buffer("baseline", torch.tensor(float(spec.words)).log())

    def prepare(self, annotations: Tensor, present: Tensor) -> tuple[Memory, State]:
        memory, state = super().prepare(annotations, present)
        chance = torch.full((len(present), 1), 0.5 * self.training, device=present.device)
        return memory | {"sampled": chance.bernoulli().bool()}, state  # half of the images

    def choose(self, memory: Memory, image: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor | None]:
        if not self.training:
            return alpha, None
        sampled, log_alpha = by_caption(memory, "sampled", image), alpha.clamp(min=1e-12).log()
        # The Gumbel-max draw needs no check on the host, unlike `multinomial`.
        slot = (log_alpha - torch.empty_like(alpha).exponential_().log()).argmax(-1, keepdim=True)
        entropy = -(alpha * log_alpha).sum(-1, keepdim=True)
        weights = torch.where(sampled, torch.zeros_like(alpha).scatter(1, slot, 1), alpha)
        return weights, torch.cat([log_alpha.gather(1, slot), entropy], -1) * sampled

    def penalty(self, memory: Memory, trace: Trace) -> Tensor:
        if not self.training:
            return super().penalty(memory, trace)
        log_choice, entropy = trace.extra_sum.unbind(-1)
        # Per word, so that the reward does not mostly measure a caption's length.
        nll = (trace.nll / trace.attention_sum.sum(-1)).detach()  # Each word's α sum to 1.
        reinforce = (nll - self.baseline) * log_choice
        self.baseline.lerp_((nll * trace.weight).sum(), 1 - self.DECAY)
        return super().penalty(memory, trace) + self.REWARD * reinforce - self.ENTROPY * entropy


VARIANTS = {None: Soft, "hard": Hard}
