"""Training the `default` method."""

from foveal.anatomy import BOUNDARIES
from foveal.layers.prepare import SIZE_MULTIPLE
from foveal.training.export import load_weights, to_onnx
from foveal.training.layers.course import Course, Trained
from foveal.training.layers.crops import Crops
from foveal.training.layers.default.losses import layer_loss
from foveal.training.layers.default.network import LayerNet
from foveal.training.loop import Schedule


def train_default(course: Course) -> Trained:
    settings = course.settings
    network = LayerNet(len(course.names))
    if course.parent:
        load_weights(network, course.parent.graph)
    paint = settings.paint and course.names == BOUNDARIES
    schedule = settings.schedule(Schedule(4000))
    crops = Crops(course.sources, course.chances, paint, settings.seed)
    course.fit(network, layer_loss, crops, schedule)
    free_sides = dict.fromkeys((2, 3), SIZE_MULTIPLE)
    graph = to_onnx(network, (1, 1, 96, 128), free_sides, ["boundaries", "fluid", "disc"])
    return Trained(graph, schedule, {"fluid": paint or course.has_fluid}, painted=paint)
