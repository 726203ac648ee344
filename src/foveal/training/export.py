"""From a trained network to the ONNX graph that inference runs, and back."""

import logging
import warnings
from typing import Any

import onnx
import onnx.numpy_helper
import torch
from torch import Tensor, nn

from foveal.training.network import LayerNet


class _InferenceOutputs(nn.Module):
    def __init__(self, network: LayerNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits = self.network(image)
        return logits.boundaries, logits.fluid, logits.disc


def to_onnx(network: LayerNet) -> bytes:
    """The graph keeps batch norm and parameter names, so that `load_weights` can resume from it."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    width, height = (32 * torch.export.Dim(name, min=1, max=512) for name in ("w", "h"))
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _InferenceOutputs(network).eval(),
            (torch.zeros(1, 1, 96, 128),),
            input_names=["image"],
            output_names=["boundaries", "fluid", "disc"],
            dynamic_shapes=({2: width, 3: height},),
            opset_version=18,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes the source path of every node.
    graph = model.graph
    values = (*graph.value_info, *graph.input, *graph.output, *graph.initializer)
    parts: list[Any] = [model, graph, *graph.node, *values]
    for part in parts:
        del part.metadata_props[:]
    return bytes(model.SerializeToString())


def load_weights(network: LayerNet, graph: bytes) -> None:
    """Copy every parameter whose shape fits; heads for other boundaries stay as they are."""
    stored = {
        tensor.name.removeprefix("network."): torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in onnx.load_from_string(graph).graph.initializer
    }
    fitting = {
        name: stored[name]
        for name, current in network.state_dict().items()
        if name in stored and stored[name].shape == current.shape
    }
    network.load_state_dict(fitting, strict=False)
