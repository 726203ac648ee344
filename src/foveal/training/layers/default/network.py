"""The network behind the `default` layer model."""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F

from foveal.synthetic.labeled_bscan import SIGNS
from foveal.training.blocks import AdditiveUNet, Residual, conv_block

WIDTHS = (16, 32, 48, 64, 96, 96)
LESION_CLASSES = 4
_HEAD_WIDTH = 32


class Logits(NamedTuple):
    """A-scans run along the last axis, so that softmax and graph search read contiguous memory."""

    boundaries: Tensor  # (batch, K, width / 2, height)
    lesions: Tensor  # (batch, 4, width / 2, height / 2); a fixed logit of 0 stands for none
    disc: Tensor  # (batch, width / 4)
    signs: Tensor  # (batch, SIGNS, width / 4)
    regions: Tensor  # (batch, K + 1, width / 4, height / 4); only guides training


class LayerNet(AdditiveUNet):
    """A narrow U-Net with added skips. It takes (batch, 1, width, height), both multiples of 32.

    All work is done at half resolution or below; the head then writes two rows per feature row.
    """

    def __init__(self, boundary_count: int, widths: tuple[int, ...] = WIDTHS) -> None:
        super().__init__(widths[:-1], _HEAD_WIDTH)
        self.boundary_count, self.widths = boundary_count, widths
        top, *_, deep, bottom = widths
        self.stem = nn.Sequential(conv_block(1, top, 6, 2), conv_block(top, top))
        # Telling lesions apart takes depth, which costs least where the map is coarsest.
        for level in (-2, -1):
            self.down[level].add_module("residual", Residual(widths[level - 1]))
        self.context = nn.Sequential(conv_block(deep, bottom), conv_block(bottom, deep))
        self.whole_ascan = nn.Conv2d(deep, deep, (3, 1), padding=(1, 0))
        self.head = nn.Conv2d(_HEAD_WIDTH, 2 * boundary_count + LESION_CLASSES, 1)
        self.coarse_head = nn.Conv2d(widths[1], boundary_count + 2, 1)
        self.sign_features = conv_block(widths[1], _HEAD_WIDTH, 1)
        self.along = nn.Conv2d(_HEAD_WIDTH, _HEAD_WIDTH, (5, 1), padding=(2, 0))
        self.sign_head = nn.Conv2d(_HEAD_WIDTH, len(SIGNS), 1)
        for head in (self.head, self.sign_head):
            nn.init.constant_(head.bias, -3.0)  # type: ignore[arg-type]

    def forward(self, image: Tensor) -> Logits:
        x, skips = self.encode(self.stem(image))
        # Telling retina from choroid or vitreous face takes a view of the whole A-scan.
        x = x + self.context(x + self.whole_ascan(x.amax(3, keepdim=True)))
        x, quarter, *_ = self.decode(x, skips)
        coarse = self.coarse_head(quarter)
        by_ascan = self.sign_features(quarter).amax(3, keepdim=True)
        lines, lesions = self.head(x).split([2 * self.boundary_count, LESION_CLASSES], 1)
        rows = lines.unflatten(1, (-1, 2)).permute(0, 1, 3, 4, 2).flatten(3)
        signs = self.sign_head(F.relu(self.along(by_ascan)))[..., 0]
        return Logits(rows, lesions, coarse[:, -1].amax(2), signs, coarse[:, :-1])
