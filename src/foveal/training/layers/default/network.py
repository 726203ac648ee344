"""The network behind the `default` layer model."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F

from foveal.training.blocks import conv_block

WIDTHS = (16, 32, 48, 64, 96, 96)


class Logits(NamedTuple):
    """A-scans run along the last axis, so that softmax and graph search read contiguous memory."""

    boundaries: Tensor  # (batch, K, width / 2, height)
    fluid: Tensor  # (batch, width / 2, height)
    disc: Tensor  # (batch, width / 4)
    regions: Tensor  # (batch, K + 1, width / 4, height / 4); only guides training


class LayerNet(nn.Module):
    """A narrow U-Net with added skips. It takes (batch, 1, width, height), both multiples of 32.

    All work is done at half resolution or below; the head then writes two rows per feature row.
    """

    def __init__(self, boundary_count: int) -> None:
        super().__init__()
        self.boundary_count = boundary_count
        top, *_, deep, bottom = WIDTHS
        self.stem = nn.Sequential(conv_block(1, top, 6, 2), conv_block(top, top))
        levels: Sequence[tuple[int, int]] = list(pairwise(WIDTHS[:-1]))
        self.down = nn.ModuleList(
            nn.Sequential(conv_block(a, b, 3, 2), conv_block(b, b)) for a, b in levels
        )
        self.context = nn.Sequential(conv_block(deep, bottom), conv_block(bottom, deep))
        self.whole_ascan = nn.Conv2d(deep, deep, (3, 1), padding=(1, 0))
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1, bias=False) for a, b in levels)
        self.up = nn.ModuleList(conv_block(a, a) for a, _ in levels[1:])
        self.up.insert(0, conv_block(top, 24))
        self.head = nn.Conv2d(24, 2 * (boundary_count + 1), 1)
        self.coarse_head = nn.Conv2d(WIDTHS[1], boundary_count + 2, 1)
        nn.init.constant_(self.head.bias, -3.0)  # type: ignore[arg-type]

    def forward(self, image: Tensor) -> Logits:
        x = self.stem(image)
        skips = []
        for down in self.down:
            skips.append(x)
            x = down(x)
        # Telling retina from choroid or vitreous face takes a view of the whole A-scan.
        x = x + self.context(x + self.whole_ascan(x.amax(3, keepdim=True)))
        for level in reversed(range(len(skips))):
            if level == 0:
                coarse = self.coarse_head(x)
            x = F.interpolate(self.narrow[level](x), scale_factor=2.0)
            x = self.up[level](x + skips[level])
        rows = self.head(x).unflatten(1, (-1, 2)).permute(0, 1, 3, 4, 2).flatten(3)
        return Logits(rows[:, :-1], rows[:, -1], coarse[:, -1].amax(2), coarse[:, :-1])
