"""A copy of the layer network with 8-bit weights and activations, which a CPU runs faster."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from onnxruntime.quantization import QuantType, quantize_static
from sources import read_sources

from foveal.io.labels import read_examples
from foveal.layers.methods.method import padded
from foveal.layers.prepare import SIZE_MULTIPLE, working_image, working_width
from foveal.training.layers.crops import Crops
from foveal.training.layers.default.train import CROP_WIDTH

_PAINTED, _OF_EACH_SET, _MOST_ROWS = 80, 5, 512
_SIGN_LAYERS = ("network.along.", "network.sign_head.")


def calibration_images(data: Path, sets: Sequence[str]) -> Iterator[np.ndarray]:
    """Real scans, and painted ones: what no image here excites would be clipped for good."""
    healthy = [source.bscan for source in read_sources(data, ["miami"], None)]
    crops = Crops(healthy, np.full(len(healthy), 1 / len(healthy)), True, 0, 0, CROP_WIDTH)
    for index in range(_PAINTED):
        yield crops[index].image[None]
    for name in sets:
        examples = read_examples([data / name / "manifest.csv"], "train")
        for example in examples[:: len(examples) // _OF_EACH_SET or 1][:_OF_EACH_SET]:
            height, width = (pixels := example.load().pixels).shape
            image = working_image(pixels, min(1, _MOST_ROWS / height), working_width(width, None))
            yield padded(image.T[None], SIZE_MULTIPLE)[None]


def with_8_bit_weights(graph: bytes, images: Iterator[np.ndarray]) -> bytes:
    with TemporaryDirectory() as scratch:
        folded, quantized = Path(scratch, "folded.onnx"), Path(scratch, "quantized.onnx")
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
        onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        nodes = onnx.load(folded).graph.node
        # The first runs faster in floats. The signs cost nothing, and are often near a threshold.
        in_floats = [next(node for node in nodes if node.op_type == "Conv")]
        in_floats += [n for n in nodes if any(name.startswith(_SIGN_LAYERS) for name in n.input)]
        feeds = ({"image": image} for image in images)
        quantize_static(
            folded,
            quantized,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            per_channel=True,
            reduce_range=True,  # with all 8 bits, sums overflow on processors without VNNI
            activation_type=QuantType.QUInt8,
            op_types_to_quantize=["Conv", "Relu", "Add", "Resize"],
            nodes_to_exclude=[node.name for node in in_floats],
        )
        return quantized.read_bytes()
