"""3x3 convolution by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications.

The matrices are those of Lavin and Gray 2016, "Fast Algorithms for Convolutional Neural Networks".
Taking Kronecker squares turns each two-sided transform into one matrix product.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

TILE = 4
_PATCH = TILE + 2
_TILES_AT_ONCE = 256  # enough to pay for reading the filters, few enough to stay in the cache


def _squared(rows: list[list[float]]) -> Tensor:
    matrix = torch.tensor(rows, dtype=torch.float64)
    return torch.kron(matrix, matrix).float()


_INPUT = _squared(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_FILTER = _squared(
    [
        [1 / 4, 0, 0],
        [-1 / 6, -1 / 6, -1 / 6],
        [-1 / 6, 1 / 6, -1 / 6],
        [1 / 24, 1 / 12, 1 / 6],
        [1 / 24, -1 / 12, 1 / 6],
        [0, 0, 1],
    ]
)
_OUTPUT = _squared(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)


class Winograd:
    """A convolution and its ReLU, over patches of any size at once."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        taps = weight.permute(2, 3, 1, 0)  # (3, 3, in, out)
        self.filters = (_FILTER @ taps.reshape(9, -1)).view(-1, *taps.shape[2:])  # (36, in, out)
        self.bias = bias

    def __call__(self, patches: Iterable[Tensor]) -> list[Tensor]:
        """From (4m + 2, 4n + 2, in) to (4m, 4n, out)."""
        outputs: list[Tensor] = []
        group: list[Tensor] = []
        for patch in patches:
            group.append(patch.unfold(0, _PATCH, TILE).unfold(1, _PATCH, TILE))  # (m, n, in, 6, 6)
            if sum(tiles.shape[0] * tiles.shape[1] for tiles in group) >= _TILES_AT_ONCE:
                outputs += self._convolve(group)
                group = []
        return outputs + self._convolve(group) if group else outputs

    def _convolve(self, group: list[Tensor]) -> list[Tensor]:
        _, inputs, outputs = self.filters.shape
        grids = [(tiles.shape[0], tiles.shape[1]) for tiles in group]
        counts = [m * n for m, n in grids]
        packed = torch.empty(_PATCH, _PATCH, sum(counts), inputs)
        for tiles, grid, slot in zip(group, grids, packed.split(counts, 2), strict=True):
            slot.unflatten(2, grid).copy_(tiles.permute(3, 4, 0, 1, 2))
        transformed = (_INPUT @ packed.view(_PATCH**2, -1)).view(_PATCH**2, -1, inputs)
        products = torch.bmm(transformed, self.filters)
        products[_PATCH + 1] += self.bias  # _OUTPUT adds this element to every cell of a tile.
        cells = (_OUTPUT @ products.view(_PATCH**2, -1)).view(TILE, TILE, -1, outputs).relu_()
        return [
            slot.unflatten(2, (m, n)).permute(2, 0, 3, 1, 4).reshape(TILE * m, TILE * n, outputs)
            for (m, n), slot in zip(grids, cells.split(counts, 2), strict=True)
        ]
