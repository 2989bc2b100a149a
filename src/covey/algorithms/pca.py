"""Principal components, by the cheapest method that is accurate for the shape and the spectrum."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from covey._blas import one_blas_thread
from covey._types import Floats
from covey.rows.protocols import Blocks

# An eigenvalue of a scatter matrix errs by rounding times the largest, so one under this share of
# the largest is found again, from the rows.
_RESOLVED = {np.float32: 1e-3, np.float64: 1e-6}
_NEGLIGIBLE = 1e-30
_FLOAT32_WORK = 1e9
_STAGED_SIDE, _DIRECT_SIDE = 100, 1500
_OVERSAMPLING = 20
_ITERATION_TOL = 1e-5

# Given the known variances, largest first, and the total: how many components to keep.
Choice = Callable[[Floats, float], int]


@dataclass(frozen=True)
class PCAFit:
    """Components, in the rows' working units. Variances divide by one less than the rows."""

    mean: Floats
    components: Floats
    variances: Floats
    total_variance: float


def fit_pca(blocks: Blocks, keep: int | Choice) -> PCAFit:
    """The leading components: `keep` of them, or as many as it chooses once it has seen all."""
    rows, columns = blocks.shape
    if keep == 0:
        fit = fit_pca(blocks, 1)
        return replace(fit, components=fit.components[:0], variances=fit.variances[:0])
    with one_blas_thread():
        found = None
        if isinstance(keep, int) and min(rows, columns) > _DIRECT_SIDE:
            found = _by_iteration(blocks, keep)
        if found is None:
            found = _by_scatter(blocks, keep) if rows >= columns else _by_gram(blocks, keep)
    squares, axes, total = found
    divisor = max(rows - 1, 1)
    return PCAFit(blocks.mean, _with_stable_signs(axes), squares / divisor, total / divisor)


def _eigen(matrix: Floats, count: int | None = None) -> tuple[Floats, Floats]:
    """The largest eigenvalues, falling, and their vectors as rows."""
    try:
        is_small = len(matrix) < _STAGED_SIDE
        values, vectors = np.linalg.eigh(matrix) if is_small else _eigen_in_stages(matrix, count)
    except linalg.LinAlgError:  # as among very many equal eigenvalues
        values, vectors = np.linalg.eigh(matrix)
    return np.maximum(values[::-1], 0), np.ascontiguousarray(vectors.T[::-1])


def _eigen_in_stages(matrix: Floats, count: int | None) -> tuple[Floats, Floats]:
    """As `eigh`, but a fifth quicker: LAPACK's drivers bisect, or reflect one column at a time."""
    size, few = len(matrix), {}
    if count is not None and 8 * count < size:
        few = {"select": "i", "select_range": (size - count, size - 1), "lapack_driver": "stemr"}
    mirrors, diagonal, beside, factors, _ = lapack.dsytrd(matrix.T, lower=1, lwork=16 * size)
    values, vectors = linalg.eigh_tridiagonal(diagonal, beside, **few)
    vectors[1:] = lapack.dormqr("L", "N", mirrors[1:, :-1], factors, vectors[1:], 128 * size)[0]
    return values, vectors


def _padded(squares: Floats, length: int) -> Floats:
    return np.concatenate([squares, np.zeros(length - len(squares))])


def _count(keep: int | Choice, squares: Floats, total: float) -> int:
    return keep if isinstance(keep, int) else keep(squares, total)


def _by_scatter(blocks: Blocks, keep: int | Choice) -> tuple[Floats, Floats, float]:
    """For tall data: the eigenvectors of the columns x columns scatter matrix."""
    rows, columns = blocks.shape
    varying = blocks.varying
    hurry = rows * columns**2 > _FLOAT32_WORK and blocks.suits_float32(keep == columns)
    for precision in (np.float32, np.float64) if hurry else (np.float64,):
        scatter = blocks.scatter(precision)
        total = float(scatter.trace())
        squares, axes = _eigen(scatter, keep if isinstance(keep, int) else None)
        count = _count(keep, _padded(squares, columns), total)
        if not total or squares[:count][-1] >= _RESOLVED[precision] * squares[0]:
            break
    else:
        squares, axes = _resolved(blocks, *_eigen(scatter))
        count = _count(keep, _padded(squares, columns), total)

    if varying.all():
        return squares[:count], axes[:count], total
    # Each constant column is a component of its own, with no variance.
    components, known = np.zeros((count, columns)), min(count, len(axes))
    components[:known, varying] = axes[:known]
    components[np.arange(known, count), np.flatnonzero(~varying)[: count - known]] = 1
    return _padded(squares[:known], count), components, total


def _resolved(blocks: Blocks, squares: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """Measures the small components again, in their own subspace, until all are accurate."""
    done = 0
    while squares[done] > _NEGLIGIBLE * squares[0]:
        done += int(np.count_nonzero(squares[done:] >= _RESOLVED[np.float64] * squares[done]))
        if done == len(squares):
            break
        squares[done:], turn = _eigen(blocks.scatter(np.float64, axes[done:]))
        axes[done:] = turn @ axes[done:]
    order = np.argsort(-squares, kind="stable")
    return squares[order], axes[order]


def _by_gram(blocks: Blocks, keep: int | Choice) -> tuple[Floats, Floats, float]:
    """For wide data: the eigenvectors of the rows x rows matrix of dot products."""
    gram = blocks.gram()
    total = float(gram.trace())
    squares, mixes = _eigen(gram, keep if isinstance(keep, int) else None)
    count = _count(keep, squares, total)
    spanned = max(min(count, len(gram) - 1), 1)  # centred rows span one dimension less
    if squares[spanned - 1] > _RESOLVED[np.float64] * squares[0]:
        axes = blocks.mixed(mixes[:spanned] / np.sqrt(squares[:spanned, None]))
        axes = axes if spanned == count else np.vstack([axes, _across(axes)])
        return _padded(squares[:spanned], count), axes, total
    # Squaring has cost the small components their digits: decompose the rows themselves.
    vectors, values, _ = np.linalg.svd(blocks.mixed(np.eye(len(gram))).T, full_matrices=False)
    count = _count(keep, values**2, total)
    return values[:count] ** 2, np.ascontiguousarray(vectors.T[:count]), total


def _across(axes: Floats) -> Floats:
    """A direction at right angles to all the axes: what they leave of their least used column."""
    column = np.einsum("ij,ij->j", axes, axes).argmin()
    direction = -axes[:, column] @ axes
    direction[column] += 1
    return direction / np.linalg.norm(direction)


def _by_iteration(blocks: Blocks, count: int) -> tuple[Floats, Floats, float] | None:
    """For a few components of data that is large both ways: randomised subspace iteration.

    None if it would not settle in less time than a direct method takes.
    """
    rows, columns = blocks.shape
    side, width = min(rows, columns), count + _OVERSAMPLING
    affordable = int(side / 4 / width * (1 + 4 * side / max(rows, columns)))
    basis = np.random.default_rng(0).standard_normal((columns, width))
    last_error = np.inf
    for left in reversed(range(affordable if affordable >= 4 else 0)):
        basis = np.linalg.qr(basis)[0]
        images, total = blocks.scatter_times(basis)
        squares, turn = _eigen(basis.T @ images)
        axes, basis = turn[:count] @ basis.T, images @ turn.T
        if not squares[count - 1] > _RESOLVED[np.float64] * squares[0]:
            return None
        residuals = basis.T[:count] / squares[:count, None] - axes
        error = np.linalg.norm(residuals, axis=1).max()
        if error < _ITERATION_TOL:
            return squares[:count], axes, total
        if affordable - left > 3 and error * min(error / last_error, 1) ** left > _ITERATION_TOL:
            return None
        last_error = error
    return None


def _with_stable_signs(axes: Floats) -> Floats:
    """The axes, signed so that the largest entry is positive; of near equals, the first."""
    sizes = np.abs(axes)
    leading = (sizes >= (1 - 1e-5) * sizes.max(axis=1, keepdims=True, initial=0)).argmax(axis=1)
    signs = np.where(axes[np.arange(len(axes)), leading] < 0, -1.0, 1.0)
    return np.multiply(axes, signs[:, None], out=sizes)
