"""The `default` membrane network, its training samples and its loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foveal.erm.strip import ASCANS_PER_OUTPUT, STRIP_ROWS, cut_strip
from foveal.io.labels import UNLABELED
from foveal.synthetic import device
from foveal.synthetic.labeled_bscan import LabeledBScan, log_uniform, wave
from foveal.training.blocks import conv_block
from foveal.training.erm.cases import Case

POOLED_ASCANS = 64  # about 0.75 mm: a scan is scored by its most membrane-like A-scans
_SAMPLE_WIDTH = 704
# How often each kind of scan is drawn. Other diagnoses may hide a membrane, so they weigh less.
_SHARES = {"erm": 0.36, "normal": 0.4, "other": 0.24, "": 0.1}
_SCAN_TARGETS = {"erm": (1, 1), "normal": (0, 1), "other": (0, 0.6), "": (0, 0)}  # and weight


class MembraneNet(nn.Module):
    """(batch, 1, A-scans, STRIP_ROWS) to logits of none, attached and floating."""

    def __init__(self) -> None:
        super().__init__()
        self.strip = nn.Sequential(
            conv_block(1, 16, 6, 2),
            conv_block(16, 16, 3, 2),
            conv_block(16, 32, 3, (1, 2)),
            conv_block(32, 32, 3, (1, 2)),
            nn.Conv2d(32, 48, (1, STRIP_ROWS // 16)),
            nn.ReLU(),
        )
        self.along = nn.ModuleList(
            nn.Conv2d(48, 48, (3, 1), padding=(reach, 0), dilation=(reach, 1)) for reach in (2, 5)
        )
        self.head = nn.Conv2d(48, 3, 1)

    def forward(self, strip: Tensor) -> Tensor:
        x = self.strip(strip)
        for layer in self.along:
            x = x + layer(x).relu()
        return self.head(x)[..., 0]


class Ensemble(nn.Module):
    def __init__(self, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, strip: Tensor) -> Tensor:
        return torch.stack([member(strip) for member in self.members]).mean(0).softmax(1)


def membrane_loss(
    logits: Tensor, classes: Tensor, on_retina: Tensor, scan_target: Tensor
) -> Tensor:
    """A-scan labels where there are any, and the scan's label on its most membrane-like A-scans."""
    per_ascan = F.cross_entropy(
        logits, classes, ignore_index=UNLABELED, reduction="none", label_smoothing=0.01
    )
    odds = (logits[:, 1:].logsumexp(1) - logits[:, 0]).masked_fill(~on_retina, -10)
    pooled = odds.topk(POOLED_ASCANS // ASCANS_PER_OUTPUT).values.mean(1)
    target, weight = scan_target.T
    per_scan = F.binary_cross_entropy_with_logits(pooled, 0.02 + 0.96 * target, weight)
    return per_scan + per_ascan.sum() / (classes != UNLABELED).sum().clamp(min=1)


@dataclass(frozen=True)
class Strips:
    """Each sample depends only on its index and the seed."""

    cases: Sequence[Case]
    seed: int

    @cached_property
    def _chances(self) -> np.ndarray:
        _, kind, counts = np.unique(
            [case.finding for case in self.cases], return_inverse=True, return_counts=True
        )
        chances = np.array([_SHARES[case.finding] for case in self.cases]) / counts[kind]
        return np.asarray(chances / chances.sum())

    def __getitem__(self, index: int) -> tuple[np.ndarray, ...]:
        rng = np.random.default_rng([self.seed, index])
        case = self.cases[rng.choice(len(self.cases), p=self._chances)]
        if case.finding == "normal" and (draw := rng.random()) < 0.35:
            case = case.with_membrane(rng) if draw < 0.17 else case.with_lookalike(rng)

        width = case.image.shape[1]
        surface = case.rows[0] + rng.normal(0, 1) + wave(rng, width, 40) * rng.uniform(0, 1.5)
        strip = cut_strip(case.image, surface, log_uniform(rng, 0.8, 1.25))
        step = log_uniform(rng, 0.8, 1.45) * rng.choice([-1, 1])
        position = (
            (np.arange(_SAMPLE_WIDTH) - _SAMPLE_WIDTH / 2) * step + width / 2 + rng.normal(0, 15)
        )
        columns = np.clip(position, 0, width - 1).astype(int)
        on_retina = case.on_retina[columns] & (position >= 0) & (position < width)

        bscan = LabeledBScan.fully_labeled(strip[columns].T, surface[None, columns])
        if rng.random() < 0.6:
            device.random_optics(bscan, rng)
        device.random_contrast(bscan, rng, 0.8)
        classes = np.where(
            on_retina & (case.classes[columns] < 3), case.classes[columns], UNLABELED
        )
        outputs = slice(ASCANS_PER_OUTPUT // 2, None, ASCANS_PER_OUTPUT)
        return (
            np.ascontiguousarray(bscan.image.T, np.float32)[None],
            classes[outputs].astype(np.int64),
            on_retina[outputs],
            np.array(_SCAN_TARGETS[case.finding], np.float32),
        )
