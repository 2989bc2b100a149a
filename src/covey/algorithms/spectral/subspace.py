"""The leading eigenvectors of a small sparse graph, by Chebyshev-filtered subspace iteration.

All the vectors move at once, so equal eigenvalues do no harm, and there are few calls.
"""

import math

import numpy as np
from scipy import linalg, sparse

from covey import _core
from covey._types import Floats

_AT_ONCE, _SPARE_VECTORS = 8, 6
_DIRECT_NODES = 4  # for each vector: the most at which a dense solver is quicker
_FIRST_CUT = 0.5
# A round favours one vector over another at most so much, which keeps them independent.
_GROWTH, _MOST_DEGREE = 1e5, 40
_MOST_ROUNDS, _TOLERANCE = 20, 2e-4


class Subspace:
    """For a graph plus `even` times itself, scaled by its degrees so that no eigenvalue is over 1.

    The columns of `known` are eigenvectors to leave out.
    """

    def __init__(
        self,
        graph: sparse.csr_array,
        rng: np.random.Generator,
        even: Floats | None = None,
        known: Floats | None = None,
    ) -> None:
        self._graph, self._rng, size = graph, rng, graph.shape[0]
        self._arrays = graph.indptr, graph.indices.astype(np.int32), graph.data.astype(np.float32)
        self._even = np.zeros(size) if even is None else even
        self._known = np.zeros((size, 0)) if known is None else known
        self._values: Floats = np.zeros(0)
        self._vectors, self._settled = np.zeros((size, 0)), 0

    def leading(self, count: int) -> tuple[Floats, Floats]:
        """Eigenvalues, greatest first, with their vectors as columns."""
        if self._settled < count:
            width = -(-(count + max(count // 2, _SPARE_VECTORS)) // _AT_ONCE) * _AT_ONCE
            if len(self._even) - self._known.shape[1] <= _DIRECT_NODES * width:
                self._solve_directly()
            else:
                self._iterate(count, width)
        return self._values[:count], self._vectors[:, :count]

    def _solve_directly(self) -> None:
        matrix = self._graph.toarray() + np.outer(self._even, self._even)
        values, vectors = np.linalg.eigh(matrix - 3 * self._known @ self._known.T)
        self._values, self._vectors, self._settled = values[::-1], vectors[:, ::-1], len(values)

    def _iterate(self, count: int, width: int) -> None:
        (size, old), known = self._vectors.shape, self._known
        vectors = np.hstack([self._vectors, self._rng.random((size, width - old)) - 0.5])
        cut = max(self._values[-1], -0.5) if old else _FIRST_CUT
        for _ in range(_MOST_ROUNDS):
            pace = math.acosh(max(4 / (1 + cut) - 1, 1 + 1e-9))  # at the eigenvalue 1
            degree = min(int(math.acosh(_GROWTH) / pace), _MOST_DEGREE)
            block, images = _core.filter_vectors(*self._arrays, self._even, cut, degree, vectors)
            if known.size:
                block, images = (some - known @ (known.T @ some) for some in (block, images))
            values, turn = _ritz_pairs(block, images)
            vectors, cut = block @ turn, max(values[-1], -0.5)
            residuals = images @ turn - vectors * values
            is_settled = np.einsum("ij,ij->j", residuals, residuals) < _TOLERANCE**2
            if is_settled[:count].all():
                break
        self._values, self._vectors = values, vectors
        self._settled = max(count, int(is_settled.argmin()))


def _ritz_pairs(block: Floats, images: Floats) -> tuple[Floats, Floats]:
    """The best eigenvalues within the block's span, greatest first, and their mixes of it."""
    overlaps = block.T @ block
    ridge = np.diag(1e-13 * overlaps.diagonal())
    values, turn = linalg.eigh(block.T @ images - ridge, overlaps + ridge, check_finite=False)
    return values[::-1], np.ascontiguousarray(turn[:, ::-1])
