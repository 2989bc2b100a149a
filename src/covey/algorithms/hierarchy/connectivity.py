"""The edges along which clusters may merge."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from covey._memory import require_memory
from covey._types import Array
from covey.neighbours.pairs import Pairs
from covey.neighbours.precomputed import row_blocks

_EDGE_BYTES = 100  # in the lists here and in those of the kernel


def connected_edges(connectivity: Any, pairs: Pairs) -> tuple[Array, int]:
    """Each edge once, and the number of components. Every two are joined where they are nearest."""
    if connectivity.shape != (pairs.count, pairs.count):
        raise ValueError(
            f"Wrong shape for connectivity matrix: {connectivity.shape} when X has "
            f"{pairs.count} rows"
        )
    graph = sparse.csr_array(connectivity) != 0
    upper = sparse.triu(graph + graph.T, 1, "coo")
    count, components = connected_components(upper, directed=False)
    require_memory(
        _EDGE_BYTES * count * (count - 1) // 2,
        f"joining every two of the {count:,} components of `connectivity`",
        "connect more rows",
    )
    members = np.argsort(components, kind="stable")
    starts = np.searchsorted(components[members], np.arange(count + 1))
    bridges = [_bridges(pairs, members, starts[: at + 2]) for at in range(1, count)]
    edges = np.vstack([np.column_stack([upper.row, upper.col]), *bridges])
    return edges.astype(np.uint32), count


def _bridges(pairs: Pairs, members: Array, starts: Array) -> Array:
    """The shortest edge from the last of these components to each of the others."""
    own, earlier = members[starts[-2] : starts[-1]], members[: starts[-2]]
    nearest, distances = np.full(len(earlier), own[0]), np.full(len(earlier), np.inf)
    for block in row_blocks(len(own), len(earlier)):
        found = pairs.between(own[block], earlier)
        least = found.min(axis=0)
        nearer = least < distances
        nearest[nearer], distances[nearer] = own[block][found.argmin(axis=0)[nearer]], least[nearer]
    components = np.repeat(np.arange(len(starts) - 2), np.diff(starts[:-1]))
    best = np.lexsort((nearest, distances, components))[starts[:-2]]
    return np.column_stack([nearest[best], earlier[best]])
