"""Training `rnn-gs` and `cnn-gs`."""

import math
from dataclasses import asdict

from torch import nn

from foveal.errors import InputError
from foveal.layers.methods.renet import ARRAYS, PATCHES_AT_ONCE
from foveal.layers.methods.renet_design import Design
from foveal.training.export import load_weights, to_onnx, with_free_sides
from foveal.training.layers.areas.losses import cross_entropy
from foveal.training.layers.course import Course, Trained
from foveal.training.layers.patches.cnn import PATCH, ComplexCnn, SharedCnn
from foveal.training.layers.patches.renet import ReNet
from foveal.training.layers.patches.samples import Patches
from foveal.training.loop import Epochs, Schedule, mean_over

_PAPER_EPOCHS, _PAPER_BATCH = 50, 1024


def fit_classifier(
    course: Course, network: nn.Module, size: tuple[int, int], usual: Schedule, varied: bool = True
) -> Schedule:
    settings, epochs = course.settings, None
    if settings.as_paper:
        course, held = course.hold_out()
        judged = Patches(held, size, varied=False)
        steps = math.ceil(len(Patches(course, size, False)) / (settings.batch_size or _PAPER_BATCH))
        usual = Schedule(_PAPER_EPOCHS * steps, _PAPER_BATCH, 1e-3, plain_adam=True)
        epochs = Epochs(steps, lambda net: -mean_over(net, cross_entropy, judged, len(judged), 64))
    schedule = settings.schedule(usual)
    samples = Patches(course, size, varied and not settings.as_paper)
    course.fit(network, cross_entropy, samples, schedule, epochs)
    return schedule


def train_rnn(course: Course) -> Trained:
    parent = course.parent
    design = Design.from_card(parent.card) if parent else course.settings.design
    if course.settings.design not in (design, Design()):
        raise InputError("a model that training starts from keeps its own layers and patch")
    network = ReNet(len(course.names) + 2, design)
    if parent:
        network.load_arrays(parent.extras[ARRAYS])
    schedule = fit_classifier(course, network, design.patch, Schedule(16000, 64, 3e-3))
    graph = to_onnx(network, (PATCHES_AT_ONCE, 1, *design.patch), {}, ["classes"])
    return Trained(graph, schedule, {"design": asdict(design)}, {ARRAYS: network.as_arrays()})


def train_cnn(course: Course) -> Trained:
    network = ComplexCnn(len(course.names) + 2)
    if course.parent:
        load_weights(network, course.parent.graph)
    schedule = fit_classifier(course, network, PATCH, Schedule(6000, 128, 1.5e-3))
    graph = with_free_sides(to_onnx(SharedCnn(network), (1, 1, 80, 48), {}, ["classes"]))
    return Trained(graph, schedule, {"design": {"patch": PATCH}})
