"""Training, watched by decoded validation CIDEr, with checkpoints that lose nothing."""

from collections.abc import Callable, Sequence
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from boxcap.data.tokens import Tokens
from boxcap.errors import BoxcapError
from boxcap.files import atomically
from boxcap.models.base import Decoder
from boxcap.models.packing import Batch, Layout
from boxcap.models.view import FeatureView
from boxcap.parallel import prefetched
from boxcap.training.batches import Batches
from boxcap.training.settings import TrainSettings
from boxcap.training.stepper import Stepper

_STEPS_PER_CHECK = 25  # Reading a loss makes the host wait for the GPU.


class CurvePoint(NamedTuple):
    step: int
    loss: float  # the mean since the point before
    nll: float  # likewise, without the decoder's penalty
    lr: float
    val_cider: float


class Trainer:
    def __init__(
        self,
        decoder: Decoder,
        features: FeatureView,
        rows: Sequence[int],
        tokens: Tokens,
        settings: TrainSettings,
        seed: int,
    ) -> None:
        """`rows` are the train images' rows in `features`, in the order of `tokens`."""
        self.decoder, self.features, self.settings = decoder, features, settings
        self.rows, self.device = np.asarray(rows), features.device
        layout: Layout = "shared" if self.device.type == "cpu" else "steady"
        layout = "static" if settings.kernels == "compiled" else layout
        self.batches = Batches(tokens, settings.batch, seed, layout)
        self.stepper = Stepper(decoder, settings)
        self.curve: list[CurvePoint] = []
        self.best: dict[str, torch.Tensor] = {}

    @property
    def kept(self) -> CurvePoint:
        """The last point. Only a run that stops at a plateau lets val choose."""
        if not self.settings.stops_early:
            return self.curve[-1]
        return max(self.curve, key=lambda point: point.val_cider)

    @property
    def on_plateau(self) -> bool:
        return bool(self.curve) and self.kept not in self.curve[-(self.settings.patience or 1) :]

    def fit(
        self,
        validate: Callable[[], float],
        checkpoint: Path,
        title: str = "",
        show: Callable[[list[CurvePoint]], object] = len,
    ) -> None:
        """Leave the decoder with the weights of the `kept` point. `show` gets each saved curve."""
        if checkpoint.exists():
            self._restore(torch.load(checkpoint, "cpu", weights_only=True))
        else:
            self.decoder.set_statistics(*self.features.statistics(self.rows.tolist()))
        step, cap = self.curve[-1].step if self.curve else 0, self.settings.max_steps
        show(self.curve)
        with tqdm(desc=title, total=cap, initial=step, unit="step", disable=None) as bar:
            while step < cap and not self.on_plateau:
                steps = range(step, min(step + self.settings.eval_every, cap))
                (loss, nll), step = self._losses(steps, bar.update), steps.stop
                self.decoder.eval()
                rate = self.stepper.rate(step - 1)
                self.curve.append(CurvePoint(step, loss, nll, rate, validate()))
                if self.kept.step == step:
                    weights = self.decoder.state_dict()
                    self.best = {name: w.to("cpu", copy=True) for name, w in weights.items()}
                with atomically(checkpoint) as partial, partial.open("wb") as file:
                    torch.save(self._state(), file)
                show(self.curve)
                bar.set_postfix(loss=loss, val_cider=self.curve[-1].val_cider)
        self.decoder.load_state_dict(self.best)

    def advance(self, steps: range, progress: Callable[[int], object] = int) -> float:
        """Take these steps, and return their mean loss."""
        return self._losses(steps, progress)[0]

    def _losses(self, steps: range, progress: Callable[[int], object]) -> list[float]:
        """The mean of each part of the steps' `Loss`."""

        def load(step: int) -> tuple[int, torch.Tensor, torch.Tensor, Batch]:
            images, batch = self.batches.at(step, self.device)
            return step, *self.features[self.rows[images].tolist()], batch

        self.decoder.train()
        losses: list[list[float]] = []
        results = (self.stepper(*inputs) for inputs in prefetched(load, steps, workers=1))
        for chunk in batched(results, _STEPS_PER_CHECK):
            losses += torch.stack(chunk).tolist()
            if not (finite := np.isfinite(losses).all(1)).all():
                step = steps[finite.argmin()] + 1
                raise BoxcapError(
                    f"the loss is not finite at step {step}. Lower train.lr or train.clip."
                )
            progress(len(chunk))
        return [sum(part) / len(part) for part in zip(*losses, strict=True)]

    def _state(self) -> dict[str, Any]:
        # The rate and the place in the data follow from the curve's last step.
        return {
            "curve": [tuple(point) for point in self.curve],
            "weights": self.decoder.state_dict(),
            "best": self.best,
            "optimiser": self.stepper.optimiser.state,
            "random": {self.device.type: self._generator().get_state()},
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.curve = [CurvePoint(*point) for point in state["curve"]]
        self.decoder.load_state_dict(state["weights"])
        self.best = state["best"]
        self.stepper.optimiser.restore(state["optimiser"])
        if self.device.type in state["random"]:  # A run may resume on another kind of device.
            self._generator().set_state(state["random"][self.device.type])

    def _generator(self) -> torch.Generator:
        if self.device.type == "cuda":
            return torch.cuda.default_generators[self.device.index or 0]
        return torch.default_generator
