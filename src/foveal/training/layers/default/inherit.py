"""Starting a network from a trained model, whose boundaries and heads may be other ones."""

from collections.abc import Sequence

import torch
from torch import Tensor

from foveal.training.export import load_stored, stored_weights
from foveal.training.layers.default.network import LESION_CLASSES, WIDTHS, LayerNet

_FIRST_HEAD_WIDTH = 24


def inherit(names: Sequence[str], graph: bytes, parent_names: Sequence[str]) -> LayerNet:
    """A network with a parent's weights. Each boundary takes the head of the one of its name."""
    stored = stored_weights(graph)
    blocks = ["stem.0", *(f"down.{level}.0" for level in range(len(WIDTHS) - 2)), "context.0"]
    kernels = [
        stored.get(f"{block}.0.weight", range(w)) for block, w in zip(blocks, WIDTHS, strict=True)
    ]
    network = LayerNet(len(names), tuple(map(len, kernels)))
    own = network.state_dict()
    if len(stored.get("up.0.0.weight", ())) == _FIRST_HEAD_WIDTH:
        _upgrade(stored, own, len(parent_names))
    shared = [(k, parent_names.index(name)) for k, name in enumerate(names) if name in parent_names]
    lines = [(2 * k + row, 2 * old + row) for k, old in shared for row in (0, 1)]
    lesions = [(-1 - k, -1 - k) for k in range(LESION_CLASSES)]
    regions = [(0, 0), *((k + 1, old + 1) for k, old in shared), (-1, -1)]  # the last is the disc
    for head, pairs in (("head", lines + lesions), ("coarse_head", regions)):
        new, old = map(list, zip(*pairs, strict=True))
        for name in (f"{head}.weight", f"{head}.bias"):
            if name in stored:
                own[name][new] = stored.pop(name)[old]
    # A graph holds only the weights that its outputs need.
    load_stored(network, stored, fresh=("along.", "sign_", "down.2.residual.", "down.3.residual."))
    return network


def _upgrade(stored: dict[str, Tensor], own: dict[str, Tensor], boundary_count: int) -> None:
    """Rewrite the first release's weights, so that today's network gives the same lines with them.

    That network had a narrower last block, no signs, and one output for all fluid.
    """
    for name in [name for name in stored if name.startswith("up.0.") and name in own]:
        stored[name] = torch.cat([stored[name], own[name][len(stored[name]) :]])
    weight, bias = stored["head.weight"], stored["head.bias"]
    added = own["head.weight"].shape[1] - weight.shape[1]
    weight = torch.nn.functional.pad(weight, (0, 0, 0, 0, 0, added))
    count = 2 * boundary_count
    fluid, fluid_bias = weight[count:].mean(0, keepdim=True), bias[count:].mean(0, keepdim=True)
    stored["head.weight"] = torch.cat([weight[:count], fluid, fluid, 0 * fluid, 0 * fluid])
    stored["head.bias"] = torch.cat(
        [bias[:count], fluid_bias, fluid_bias - 2, torch.full((2,), -5)]
    )
