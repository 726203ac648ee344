import itertools

import numpy as np
import pytest
from dijkstra import MIN_WEIGHT, paper_graph
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import dijkstra

from foveal.layers.boundaries import trace_boundaries
from foveal.layers.search import paper_path, shortest_path
from foveal.layers.smooth import smooth

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(1, 20), st.integers(1, 20), st.booleans())
def test_paper_path_costs_what_dijkstra_finds(seed, width, height, ties):
    probability = np.random.default_rng(seed).random((width, height))
    probability = probability.round() if ties else probability
    path = paper_path(probability)
    assert np.abs(np.diff(path)).max(initial=0) <= 1
    along = np.concatenate([[1], probability[np.arange(width), path], [1]])
    vertical = max(path[0] - 1, 0) + max(height - 2 - path[-1], 0)
    cost = (2 - along[:-1] - along[1:] + MIN_WEIGHT).sum() + vertical * MIN_WEIGHT
    assert cost == pytest.approx(dijkstra(paper_graph(probability), indices=0)[-1], abs=1e-9)


@given(seeds, st.integers(0, 6), st.floats(0, 0.5))
def test_steep_search_matches_brute_force(seed, max_step, step_cost):
    cost = np.random.default_rng(seed).random((4, 7))
    paths = np.array(list(itertools.product(range(7), repeat=4)))
    paths = paths[np.abs(np.diff(paths)).max(1) <= max_step]
    totals = cost[np.arange(4), paths].sum(1) + step_cost * np.abs(np.diff(paths)).sum(1)
    found = shortest_path(cost.copy(), max_step, step_cost)
    assert totals[(paths == found).all(1)] == pytest.approx([totals.min()])


def ridges(rows, height):
    return (8 - 0.5 * (np.arange(height) - rows[..., None]) ** 2).astype(np.float32)


def test_steep_boundaries_are_found_between_pixels():
    x = np.arange(40)
    rows = np.stack([10.3 + 4.37 * x, 21.6 + 4.37 * x])
    traced = trace_boundaries(ridges(rows, 220))
    np.testing.assert_allclose(traced.rows, rows, atol=0.02)
    assert traced.confidence.min() > 0.99


def test_a_few_wrong_ascans_do_not_move_the_path_and_are_doubted():
    rows = np.full((1, 60), 20.0)
    rows[0, 30:32] = 170
    traced = trace_boundaries(ridges(rows, 200))
    np.testing.assert_allclose(traced.rows, 20, atol=0.5)
    assert np.flatnonzero(traced.confidence[0] < 0.5).tolist() == [30, 31]


@given(seeds)
def test_boundaries_never_cross(seed):
    logits = np.random.default_rng(seed).normal(0, 4, (5, 12, 30)).astype(np.float32)
    assert (np.diff(trace_boundaries(logits).rows, axis=0) >= 0).all()


@given(seeds, st.integers(1, 30), st.floats(0, 1000))
def test_smoothing_solves_its_least_squares_problem(seed, count, stiffness):
    rows, weights = np.random.default_rng(seed).random((2, count)) + 0.1
    curvature = np.diff(np.eye(count), 2, axis=0)
    exact = np.linalg.solve(np.diag(weights) + stiffness * curvature.T @ curvature, weights * rows)
    np.testing.assert_allclose(smooth(rows, weights, stiffness), exact, atol=1e-4)


@pytest.mark.parametrize(("arch", "covered", "left"), [(15, 1, 0), (15, 0, 15), (-15, 1, -15)])
def test_bm_may_sag_under_a_lesion_but_not_arch_into_it(arch, covered, left):
    x = np.arange(120)
    under = np.clip(1 - ((x - 60) / 30) ** 2, 0, 1) ** 2
    rows = np.stack([np.full(120, 20), 90 + 0.2 * x - arch * under])
    logits = (8 - 0.5 * (np.arange(160) - rows[..., None]) ** 2).astype(np.float32)
    traced = trace_boundaries(logits, cover=np.where(under > 0, 20 * covered, 0))
    assert 90 + 0.2 * 60 - traced.rows[1, 60] == pytest.approx(left, abs=1)
    assert (traced.confidence[1, 60] > 0.7) == (left == arch)
