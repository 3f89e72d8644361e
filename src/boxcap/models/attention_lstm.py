"""The paper's decoder (eq. 2-12), which is Xu et al. 2015's, and their hard variant of it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boxcap.models.base import (
    Decoder,
    Memory,
    Spec,
    State,
    Step,
    Trace,
    lstm_cell,
    mean_annotation,
    weighted_sum,
)

# Z·Σα·A = Σα·(Z·A). The right side multiplies by Z once per slot, and the left once per word of
# each caption. An image's five captions hold about this many words.
_WORDS_PER_IMAGE = 40


class Soft(Decoder):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        size = spec.hidden
        self.initial = nn.Linear(spec.width, 2 * size)
        self.key = nn.Linear(spec.width, size)
        self.query = nn.Linear(size, size, bias=False)
        self.energy = nn.Linear(size, 1, bias=False)
        self.from_word = nn.Linear(size, 4 * size)  # W and b
        self.from_hidden = nn.Linear(size, 4 * size, bias=False)  # U
        self.from_context = nn.Linear(spec.width, 5 * size, bias=False)  # Z, then L_z
        self.hidden_out = nn.Linear(size, size, bias=False)  # L_h; L_o is the classifier
        self.project_first = spec.slots <= _WORDS_PER_IMAGE

    def prepare(self, annotations: Tensor, present: Tensor) -> tuple[Memory, State]:
        hidden, cell = self.initial(mean_annotation(annotations, present)).tanh().chunk(2, -1)
        values = self.from_context(annotations) if self.project_first else annotations
        # CUDA's embedding_bag has no bf16 gradient for its weights.
        values = values.to(annotations.dtype)
        memory = {"keys": 2 * self.key(annotations), "values": values, "present": present}
        return memory, {"hidden": hidden, "cell": cell}

    def embed(self, words: Tensor) -> Tensor:
        embedded = self.embedding(words)
        return torch.cat([self.from_word(embedded), embedded], -1)  # W·E·w + b, then E·w

    def attend(self, memory: Memory, image: Tensor, hidden: Tensor) -> Tensor:
        """Weights over an image's annotations (eq. 8-10)."""
        keys = memory["keys"].index_select(0, image)  # (captions, slots, hidden)
        # tanh(x) = 2·sigmoid(2x) - 1, which is cheaper, and the softmax ignores the constant.
        squashed = keys.add_(self.query(hidden)[:, None], alpha=2).sigmoid_()
        energy: Tensor = 2 * self.energy(squashed).squeeze(-1)
        return energy.masked_fill(~memory["present"][image], -torch.inf).softmax(-1)

    def choose(self, memory: Memory, image: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor]:
        """The weights of eq. 7, and what the penalty will need."""
        return alpha, alpha

    def look(self, memory: Memory, image: Tensor, state: State) -> State:
        alpha = self.attend(memory, image, state["hidden"])
        weights, tally = self.choose(memory, image, alpha)
        context = weighted_sum(memory["values"], image, weights)  # eq. 7
        if not self.project_first:
            context = self.from_context(context)
        recurrent = F.pad(self.from_hidden(state["hidden"]), (0, self.spec.hidden))
        return {"sum": context + recurrent, "cell": state["cell"], "alpha": alpha, "tally": tally}

    def step(self, memory: Memory, image: Tensor, state: State, word: Tensor) -> Step:
        gates, shortcut = (word + state["sum"]).split(4 * self.spec.hidden, -1)
        hidden, cell = lstm_cell(gates, state["cell"])
        output = torch.cat([hidden, shortcut], -1)
        return Step({"hidden": hidden, "cell": cell}, output, state["alpha"], state["tally"])

    def read_out(self, memory: Memory, output: Tensor) -> Tensor:
        hidden, shortcut = output.chunk(2, -1)  # h, and E·w + L_z·z
        return super().read_out(memory, self.hidden_out(self.dropout(hidden)) + shortcut)  # eq. 11

    def penalty(self, memory: Memory, trace: Trace) -> Tensor:
        """The second term of eq. 12, over real words and real slots."""
        if self.spec.slots == 1:  # There is no choice to penalise, only the caption's length.
            return super().penalty(memory, trace)
        neglect = (1 - trace.tally[:, : self.spec.slots]) * memory["present"][trace.image]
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

    def choose(self, memory: Memory, image: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor]:
        if not self.training:
            return alpha, alpha
        sampled, log_alpha = memory["sampled"][image], alpha.clamp(min=1e-12).log()
        # The Gumbel-max draw needs no check on the host, unlike `multinomial`.
        slot = (log_alpha - torch.empty_like(alpha).exponential_().log()).argmax(-1, keepdim=True)
        entropy = -(alpha * log_alpha).sum(-1, keepdim=True)
        choice = torch.cat([log_alpha.gather(1, slot), entropy], -1) * sampled
        weights = torch.where(sampled, torch.zeros_like(alpha).scatter(1, slot, 1), alpha)
        return weights, torch.cat([alpha, F.pad(choice, (0, 1), value=1)], -1)

    def penalty(self, memory: Memory, trace: Trace) -> Tensor:
        if not self.training:
            return super().penalty(memory, trace)
        log_choice, entropy, words = trace.tally[:, self.spec.slots :].unbind(-1)
        # Per word, so that the reward does not mostly measure a caption's length.
        surprise = trace.surprise.detach() / words.detach().clamp(min=1)
        reinforce = (surprise - self.baseline) * log_choice
        self.baseline.lerp_((surprise * trace.weight).sum(), 1 - self.DECAY)
        return super().penalty(memory, trace) + self.REWARD * reinforce - self.ENTROPY * entropy


VARIANTS = {None: Soft, "hard": Hard}
