"""One update: SGD with momentum, a halving rate and a clipped gradient (section 3.2)."""

import torch
from torch import Tensor

from boxcap.hardware import autocast
from boxcap.models.base import Decoder
from boxcap.training.batches import Batch
from boxcap.training.loss import caption_loss
from boxcap.training.settings import TrainSettings


class Stepper:
    def __init__(self, decoder: Decoder, settings: TrainSettings) -> None:
        self.decoder, self.settings = decoder, settings
        self.optimiser = torch.optim.SGD(
            decoder.parameters(), settings.lr, settings.momentum, fused=True
        )
        self.loss = caption_loss
        if settings.kernels == "compiled":
            # One graph for each bucket of lengths and of image counts.
            torch._dynamo.config.recompile_limit = 64
            self.loss = torch.compile(caption_loss, mode="reduce-overhead", dynamic=False)

    def rate(self, step: int) -> float:
        return self.settings.lr * 0.5 ** (step // self.settings.halve_every)

    def __call__(self, step: int, annotations: Tensor, present: Tensor, batch: Batch) -> Tensor:
        """The loss, which stays on the device: nothing here makes the host wait."""
        self.optimiser.param_groups[0]["lr"] = self.rate(step)
        self.optimiser.zero_grad()
        with autocast(annotations.device, self.settings.precision):
            loss = self.loss(self.decoder, annotations, present, batch)
        torch.autograd.backward(loss)
        gradients = [p.grad.flatten() for p in self.decoder.parameters() if p.grad is not None]
        norm = torch.stack([gradient @ gradient for gradient in gradients]).sum().sqrt()
        # The fused optimiser divides by `grad_scale` as it goes, which is how GradScaler uses it.
        # That clips without another pass over the gradients.
        vars(self.optimiser)["grad_scale"] = (norm / self.settings.clip).clamp(min=1).float()
        self.optimiser.step()
        return loss.detach().clone()
