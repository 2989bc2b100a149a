"""The leading eigenvectors of a normalised graph.

Each island has the eigenvalue 1. A solver can miss equal eigenvalues, so those vectors are written
down, and it is asked for the rest.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.linalg.blas import dtrsv
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh, factorized

from covey._cached import cached_property
from covey._types import Array, Floats
from covey.algorithms.spectral.graph import Graph, dense, scaled
from covey.algorithms.spectral.subspace import Subspace

_LEAST_DEGREE = np.float32(1e-6)
_DENSE_NODES, _SUBSPACE_NODES = 500, 3000
_ROUGH_TOLERANCE = 1e-3
# The error allowed in a converged vector: its residual, over the gap to the eigenvalues left out.
_TOLERANCE = 1e-3
_SPARE_VECTORS = 4
_DIRECT_NODES, _FACTORISED_NODES = 8, 60  # for each vector: the most at which those are quickest
_FEW_STEPS, _MOST_STEPS = 15, 200
_SLOW_MIXING = 0.05  # one less an eigenvalue
_SHIFT, _INVERSE_TOLERANCE = 1e-7, 1e-9


class Spectrum:
    """Eigenvalues, greatest first, with their vectors as columns: at least one past the islands."""

    def __init__(self, graph: Graph, islands: Array, rng: np.random.Generator) -> None:
        self.graph, self.islands = graph, int(islands.max()) + 1
        self._rng, self._size = rng, graph.shape[0]
        degrees = np.maximum(graph.sum(axis=1), _LEAST_DEGREE)
        self.roots = np.sqrt(degrees)
        lengths = np.sqrt(degrees / np.bincount(islands, degrees)[islands]).astype(graph.dtype)
        self._known = sparse.csc_array((lengths, (np.arange(self._size), islands)))
        self._solved: tuple[Floats, Floats] = np.empty(0), np.empty(0)

    def rough(self, count: int) -> tuple[Floats, Floats]:
        """Vectors that are quickly found. Those with close eigenvalues may be mixed."""
        wanted = self._beyond_islands(count)
        if self._size <= _SUBSPACE_NODES:
            return self._with_islands(*self._subspace.leading(wanted), wanted)
        normalised = scaled(self.graph, self.roots)
        known, across = self._known, self._known.T.tocsr()

        def times(vector: Array) -> Array:
            return normalised @ vector - known @ (2 * (across @ vector))

        operator = LinearOperator(normalised.shape, times, dtype=np.float32)
        start = self._rng.standard_normal(self._size, np.float32)
        values, vectors = eigsh(operator, wanted, which="LA", v0=start, tol=_ROUGH_TOLERANCE)
        return self._with_islands(values, vectors, wanted)

    def converged(self, count: int) -> tuple[Floats, Floats]:
        """Vectors that are right however close the eigenvalues lie."""
        wanted = self._beyond_islands(count)
        width = wanted + _SPARE_VECTORS
        if self._size <= _DIRECT_NODES * width:
            return self._with_islands(*self._direct(wanted), wanted)
        if self._size > max(_DENSE_NODES, _FACTORISED_NODES * width):
            values, vectors, is_slow = self._by_blocks(wanted, gives_up=True)
            if not is_slow:
                return self._with_islands(values, vectors, wanted)
        try:
            values, vectors = self._by_inverse(wanted)
        except ArpackError:  # as among very many equal eigenvalues
            values, vectors, _ = self._by_blocks(wanted, gives_up=False)
        return self._with_islands(values, vectors, wanted)

    def _beyond_islands(self, count: int) -> int:
        return min(max(count - self.islands, 1), self._size - 1)

    def _with_islands(self, values: Floats, vectors: Floats, wanted: int) -> tuple[Floats, Floats]:
        order = np.argsort(-values, kind="stable")[:wanted]
        ones, known = np.ones(self.islands), self._known.toarray()
        return np.append(ones, values[order]), np.hstack([known, vectors[:, order]])

    @cached_property
    def _subspace(self) -> Subspace:
        known = self._known.toarray().astype(np.float64)
        known /= np.linalg.norm(known, axis=0)
        return Subspace(scaled(self.graph, self.roots), self._rng, known=known)

    def _direct(self, wanted: int) -> tuple[Floats, Floats]:
        """At least so many. More cost little, and often serve the next request."""
        if len(self._solved[0]) < wanted:
            known, size = self._known.toarray(), self._size
            matrix = scaled(dense(self.graph), self.roots) - (3 * known) @ known.T
            if (count := 2 * wanted + _SPARE_VECTORS) < size / 4:
                self._solved = linalg.eigh(matrix, subset_by_index=(size - count, size - 1))
            if len(self._solved[0]) < count:  # LAPACK may fall short among equal eigenvalues
                self._solved = np.linalg.eigh(matrix)
        return self._solved

    def _by_blocks(self, wanted: int, gives_up: bool) -> tuple[Floats, Floats, bool]:
        """Block Lanczos with thick restarts, and whether it gave up because it would be slow."""
        width, roots = wanted + _SPARE_VECTORS, self.roots[:, None]
        known = self._known.toarray()
        basis = images = np.empty((self._size, 0))
        # Scaled so, the error at a weakly linked node is as small as its entries are.
        block = self._rng.standard_normal((self._size, width)) * roots
        for step in range(_MOST_STEPS):
            for _ in range(2):
                block = block - known @ (known.T @ block) - basis @ (basis.T @ block)
                block = linalg.qr(block, mode="economic", check_finite=False)[0]
            basis = np.hstack([basis, block])
            images = np.hstack([images, self.graph @ (block / roots) / roots])
            values, turn = (part[..., ::-1] for part in np.linalg.eigh(basis.T @ images))
            vectors = basis @ turn[:, :width]
            block = images @ turn[:, :width] - vectors * values[:width]
            residual = np.linalg.norm(block[:, :wanted], axis=0).max()
            gaps = values[:wanted] - values[width - 1]
            if residual <= _TOLERANCE * max(gaps[-1], _TOLERANCE * gaps[0], 1e-12):
                break
            if gives_up and step >= _FEW_STEPS and 1 - values[width - 1] < _SLOW_MIXING:
                return values[:width], vectors, True
            if basis.shape[1] >= 4 * width:
                basis, images = basis @ turn[:, : 2 * width], images @ turn[:, : 2 * width]
        return values[:width], vectors, False

    def _by_inverse(self, wanted: int) -> tuple[Floats, Floats]:
        """Lanczos on the inverse Laplacian. A graph that mixes slowly is cheap to factorise."""
        shifted, known = -scaled(self.graph, self.roots), self._known.toarray()
        if sparse.issparse(shifted):
            shifted = shifted + (1 + _SHIFT) * sparse.eye_array(self._size)
            solve = factorized(shifted.tocsc())
        else:
            np.fill_diagonal(shifted, 1 + _SHIFT)
            factor = linalg.cho_factor(shifted.T, overwrite_a=True, check_finite=False)[0]

            def solve(vector: Array) -> Array:  # cho_solve is slow for a single vector
                return dtrsv(factor, dtrsv(factor, vector, trans=1))

        def times(vector: Array) -> Array:
            solved = solve(vector - known @ (known.T @ vector))
            return solved - known @ (known.T @ solved)

        operator = LinearOperator(shifted.shape, times, dtype=np.float64)
        start = self._rng.standard_normal(self._size)
        inverses, vectors = eigsh(
            operator, wanted, which="LA", v0=start, maxiter=_MOST_STEPS, tol=_INVERSE_TOLERANCE
        )
        return 1 + _SHIFT - 1 / inverses, vectors
