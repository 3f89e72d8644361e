"""VGG's convolutions over only the part of a frame that differs from a blank one.

A masked image is constant outside its box. There, each layer's activations equal the blank
frame's, which are computed once. The window that differs grows by one cell at each convolution and
halves at each pooling. The result is the dense pass's, up to rounding.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn
from torch.nn import functional as F

from boxcap.vision.winograd import TILE, Winograd

_WINOGRAD_FROM = 64  # input channels; below this its transforms cost more than it saves
_MARGIN = TILE


class Window(NamedTuple):
    top: int
    left: int
    values: Tensor  # (height, width, channels)


def changed_area(differs: np.ndarray) -> tuple[slice, slice]:
    """The smallest rectangle around the true cells, or one cell if there is none."""
    rows, columns = (np.flatnonzero(differs.any(axis)).tolist() or [0] for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


class _Blank:
    """One layer's input for the blank frame, with zeros around it as a convolution pads."""

    def __init__(self, activations: Tensor) -> None:
        self.side = activations.shape[-1]
        self.padded = F.pad(activations[0].permute(1, 2, 0), (0, 0) + (_MARGIN,) * 4).contiguous()

    def under(self, window: Window, top: int, left: int, height: int, width: int) -> Tensor:
        """A rectangle of the layer's real input: the window pasted over the blank."""
        patch = self.padded.narrow(0, top + _MARGIN, height).narrow(1, left + _MARGIN, width)
        patch = patch.clone()
        rows, columns, _ = window.values.shape
        inside = patch.narrow(0, window.top - top, rows).narrow(1, window.left - left, columns)
        inside.copy_(window.values)
        return patch


def _apply_to_patch(patch: Tensor, layer: nn.Module) -> Tensor:
    image = patch[None].permute(0, 3, 1, 2)  # channels-last, with no copy
    if isinstance(layer, nn.Conv2d):
        image = F.conv2d(image, layer.weight, layer.bias).relu_()
    else:
        image = layer(image)
    return image[0].permute(1, 2, 0)


class _Pool:
    def __init__(self, layer: nn.Module, blank: _Blank) -> None:
        self.layer, self.blank = layer, blank

    def __call__(self, windows: list[Window]) -> list[Window]:
        return [self._pool(window) for window in windows]

    def _pool(self, window: Window) -> Window:
        top, left = window.top // 2, window.left // 2
        height = (window.top + window.values.shape[0] + 1) // 2 - top
        width = (window.left + window.values.shape[1] + 1) // 2 - left
        patch = window.values
        if patch.shape[:2] != (2 * height, 2 * width):
            patch = self.blank.under(window, 2 * top, 2 * left, 2 * height, 2 * width)
        return Window(top, left, _apply_to_patch(patch, self.layer))


class _Convolve:
    def __init__(self, layer: nn.Conv2d, blank: _Blank) -> None:
        self.layer, self.blank = layer, blank
        self.winograd = None
        if layer.in_channels >= _WINOGRAD_FROM and layer.bias is not None:
            self.winograd = Winograd(layer.weight, layer.bias)

    def __call__(self, windows: list[Window]) -> list[Window]:
        areas = [self._grown(window) for window in windows]
        tile = TILE if self.winograd else 1
        patches = (
            self.blank.under(window, y - 1, x - 1, h + -h % tile + 2, w + -w % tile + 2)
            for window, (y, x, h, w) in zip(windows, areas, strict=True)
        )
        if self.winograd:
            outputs = self.winograd(patches)
        else:
            outputs = [_apply_to_patch(patch, self.layer) for patch in patches]
        return [Window(y, x, out[:h, :w]) for out, (y, x, h, w) in zip(outputs, areas, strict=True)]

    def _grown(self, window: Window) -> tuple[int, int, int, int]:
        top, left = max(window.top - 1, 0), max(window.left - 1, 0)
        bottom = min(window.top + window.values.shape[0] + 1, self.blank.side)
        right = min(window.left + window.values.shape[1] + 1, self.blank.side)
        return top, left, bottom - top, right - left


class WindowedPass:
    def __init__(self, layers: nn.Sequential, blank: Tensor) -> None:
        """`layers` holds 3x3 convolutions, each with a ReLU after it, and 2x2 poolings."""
        self.early: list[_Pool | _Convolve] = []
        self.late: list[_Pool | _Convolve] = []
        for layer in layers:
            # Large maps go through one window at a time, to stay in the cache. Small ones go
            # together, to share each reading of the larger filters.
            steps = self.early if blank.shape[-1] > 56 else self.late
            if isinstance(layer, nn.Conv2d):
                steps.append(_Convolve(layer, _Blank(blank)))
            elif isinstance(layer, nn.MaxPool2d):
                steps.append(_Pool(layer, _Blank(blank)))
            blank = layer(blank)
        self.output = _Blank(blank)

    def __call__(self, windows: Sequence[Window]) -> list[Tensor]:
        """Each frame's whole last map, (side, side, channels)."""
        together = []
        for window in windows:
            alone = [window]
            for step in self.early:
                alone = step(alone)
            together += alone
        for step in self.late:
            together = step(together)
        side = self.output.side
        return [self.output.under(window, 0, 0, side, side) for window in together]
