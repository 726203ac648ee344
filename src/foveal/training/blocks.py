"""What Foveal's own networks and losses are built from."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional as F


def conv_block(
    inputs: int, outputs: int, kernel: int = 3, stride: int | tuple[int, int] = 1
) -> nn.Sequential:
    """Each side of the output is the input's divided by the stride."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Residual(nn.Module):
    """Two convolutions added to their input. It starts by changing next to nothing, so it can be
    put into a network that is already trained."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = conv_block(width, width), conv_block(width, width)[:2]
        nn.init.constant_(self.second[1].weight, 1e-4)  # type: ignore[arg-type]

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x + self.second(self.first(x)))


class AdditiveUNet(nn.Module):
    """The body of a U-Net whose skips are added, which costs a CPU less than joining them.

    `widths` are each level's channels, from the top. The top level ends in `outputs` channels, or
    else in its own width. A subclass gives it a stem and heads.
    """

    def __init__(self, widths: Sequence[int], outputs: int | None = None) -> None:
        super().__init__()
        levels = list(pairwise(widths))
        ends = [outputs or widths[0], *widths[1:-1]]
        self.down = nn.ModuleList(
            nn.Sequential(conv_block(a, b, 3, 2), conv_block(b, b)) for a, b in levels
        )
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1, bias=False) for a, b in levels)
        self.up = nn.ModuleList(map(conv_block, widths, ends))

    def encode(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The bottom level's features, and the skips from the top down."""
        skips = []
        for down in self.down:
            skips.append(x)
            x = down(x)
        return x, skips

    def decode(self, x: Tensor, skips: Sequence[Tensor]) -> list[Tensor]:
        """Each level's features, from the top down."""
        levels = [x]
        for level in reversed(range(len(skips))):
            risen = F.interpolate(self.narrow[level](levels[0]), scale_factor=2.0)
            levels.insert(0, self.up[level](risen + skips[level]))
        return levels


def dice_loss(found: Tensor, truth: Tensor, smoothing: float) -> Tensor:
    """One less the soft Dice of a whole batch. `smoothing`, in pixels, steadies an empty one."""
    return 1 - (2 * (found * truth).sum() + smoothing) / (found.sum() + truth.sum() + smoothing)
