"""The graph of Kugelman et al., built edge by edge for SciPy: the search's independent answer."""

import numpy as np
from scipy.sparse import csr_array

MIN_WEIGHT = 1e-5


def paper_graph(probability):
    """The path runs from the first vertex to the last."""
    padded = np.pad(probability.astype(float), ((1, 1), (0, 0)), constant_values=1)
    vertex = np.arange(padded.size).reshape(padded.shape)
    edges = [
        (vertex[:-1], vertex[1:]),
        (vertex[:-1, 1:], vertex[1:, :-1]),
        (vertex[:-1, :-1], vertex[1:, 1:]),
        (vertex[[0, -1], :-1], vertex[[0, -1], 1:]),
    ]
    source, destination = (np.concatenate([pair[end].ravel() for pair in edges]) for end in (0, 1))
    weight = 2 - (padded.flat[source] + padded.flat[destination]) + MIN_WEIGHT
    return csr_array((weight, (source, destination)), shape=(padded.size, padded.size))
