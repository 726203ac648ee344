"""The "complex CNN" of Hamwood et al. (2018), and its form for whole images."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional as F

PATCH = (64, 32)
_PARTS = _FIRST, _MIDDLE, _LAST = range(3)


def _padded_pool(x: Tensor) -> Tensor:
    return F.max_pool2d(F.pad(x, (1, 1, 1, 1)), 2)


class ComplexCnn(nn.Module):
    """Takes (batch, 1, 64 rows, 32 A-scans) and returns each class's logit."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            nn.Conv2d(1, 32, 5),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 32, 3),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 64, 3),
        )
        self.fourth, self.fifth = nn.Conv2d(64, 64, 3), nn.Conv2d(64, 128, 3)
        self.whole = nn.Conv2d(128, 128, (13, 5))
        self.head = nn.Conv2d(128, classes, 1)

    def forward(self, patches: Tensor) -> Tensor:
        x = self.fifth(self.fourth(_padded_pool(self.fine(patches))).relu())
        return self.head(self.whole(_padded_pool(x)).relu()).flatten(1)


@dataclass(frozen=True)
class _Axis:
    """A patch has `count` cells along it, which lie `pitch` apart in the shared maps."""

    count: int
    pitch: int

    def span(self, part: int) -> int:
        """How much longer this part's map is than the row of patches."""
        return self.pitch * (self.count - 3) if part == _MIDDLE else 0

    def after(self, size: int, stride: int, padding: int) -> "_Axis":
        return _Axis((self.count + 2 * padding - size) // stride + 1, self.pitch * stride)

    def taps(self, part: int, size: int, stride: int, padding: int) -> Iterator[tuple[int, slice]]:
        """For a window over the patch, which stretch of which part feeds `part` of its result."""
        result = self.after(size, stride, padding)
        start = (0, 1, result.count - 1)[part] * stride - padding
        for cell in range(max(start, 0), min(start + size, self.count)):
            source = _FIRST if cell == 0 else _LAST if cell == self.count - 1 else _MIDDLE
            offset = self.pitch * (cell - 1) if source == _MIDDLE else 0
            yield source, slice(offset, offset + result.span(part) - self.span(source) or None)


@dataclass(frozen=True)
class _Shared:
    """One feature map of all patches at once.

    Padding makes a patch's outermost cells differ from the same place seen from inside another
    patch. So there are nine maps: the four corners, the four edges and the middle.
    """

    maps: dict[tuple[int, int], Tensor]
    rows: _Axis
    columns: _Axis

    def window(
        self, shape: tuple[int, int, int], merge: Callable[[list[Tensor]], Tensor]
    ) -> "_Shared":
        """`shape` is the window's size, stride and padding. Padded cells are left out."""
        maps = {
            (down, across): merge(
                [
                    self.maps[a, b][..., rows, columns]
                    for a, rows in self.rows.taps(down, *shape)
                    for b, columns in self.columns.taps(across, *shape)
                ]
            )
            for down, across in product(_PARTS, _PARTS)
        }
        return _Shared(maps, self.rows.after(*shape), self.columns.after(*shape))

    def pooled(self) -> "_Shared":
        def largest(cells: list[Tensor]) -> Tensor:
            found = reduce(torch.maximum, cells)
            return found if len(cells) == 4 else found.relu()

        return self.window((2, 2, 1), largest)

    def convolved(self, layer: nn.Conv2d, then: Callable[[Tensor], Tensor]) -> "_Shared":
        weight = layer.weight.permute(0, 2, 3, 1).flatten(1)[..., None, None]
        return self.window(
            (3, 1, 0), lambda cells: then(F.conv2d(torch.cat(cells, 1), weight, layer.bias))
        )


class SharedCnn(nn.Module):
    """`network`'s logits for the patch at every row and every second column of an image.

    Overlapping patches share their work, which leaves a thirtieth of it.
    """

    def __init__(self, network: ComplexCnn) -> None:
        super().__init__()
        # Under their own names, so that training can start from the exported graph.
        self.fine, self.fourth, self.fifth = network.fine, network.fourth, network.fifth
        self.whole, self.head = network.whole, network.head

    def forward(self, image: Tensor) -> Tensor:
        fine = self.fine(image)
        rows, columns = (_Axis(side - 8, 1) for side in PATCH)
        down, across = (
            (slice(1 - axis.count), slice(1, -1), slice(axis.count - 1, None))
            for axis in (rows, columns)
        )
        parts = {(a, b): fine[..., down[a], across[b]] for a, b in product(_PARTS, _PARTS)}
        x = _Shared(parts, rows, columns).pooled()
        x = _Shared(
            {key: m[..., ::2] for key, m in x.maps.items()}, x.rows, _Axis(x.columns.count, 1)
        )
        x = x.convolved(self.fourth, F.relu).convolved(self.fifth, nn.Identity()).pooled()
        cells, pitch = (slice(1), slice(1, -1), slice(-1, None)), (x.rows.pitch, x.columns.pitch)
        sums = (
            F.conv2d(part, self.whole.weight[..., cells[a], cells[b]], dilation=pitch)
            for (a, b), part in x.maps.items()
        )
        bias = self.whole.get_parameter("bias")[:, None, None]
        return self.head((reduce(torch.add, sums) + bias).relu())
