"""Equation 12 by teacher forcing: summed over a caption's words, averaged over captions."""

import torch
from torch import Tensor
from torch.nn import functional as F

from boxcap.models.base import Decoder, Trace, branch
from boxcap.training.batches import IGNORED, Batch


def caption_loss(
    decoder: Decoder, annotations: Tensor, present: Tensor, batch: Batch, smoothing: float = 0
) -> Tensor:
    memory, state = decoder.prepare(decoder.standardise(annotations), present)
    image = torch.arange(len(present), device=present.device)
    words = decoder.embed(batch.distinct).index_select(0, batch.previous).split(batch.nodes)
    forks = batch.kept.split(batch.parents), batch.parent.split(batch.nodes)
    steps = []
    for kept, parent, word in zip(*forks, words, strict=True):
        state, image = branch(decoder, memory, image, state, kept, parent), image[kept][parent]
        steps.append(decoder.step(memory, image, state, word))
        state = steps[-1].state

    def per_caption(packed: Tensor) -> Tensor:
        total = packed.new_zeros(len(batch.image), *packed.shape[1:])
        return total.index_add(0, batch.caption, packed)

    outputs = torch.cat([step.output for step in steps]).index_select(0, batch.node)
    logits = decoder.read_out(memory, outputs)
    surprise = per_caption(
        F.cross_entropy(logits, batch.target, reduction="none", label_smoothing=smoothing)
    )
    tallies = [step.tally for step in steps if step.tally is not None]
    real = (batch.target != IGNORED)[:, None]
    tally = per_caption(torch.cat(tallies)[batch.node] * real) if tallies else surprise.new_empty(0)
    trace = Trace(batch.image, batch.words, batch.weight, surprise, tally)
    return ((surprise + decoder.penalty(memory, trace)) * batch.weight).sum()
