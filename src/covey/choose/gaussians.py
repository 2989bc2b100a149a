"""Quick Gaussian mixtures from a partition, with covariances that borrow from the pooled one."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from covey._types import Array, Floats
from covey.algorithms.mixture.em import EM, Safeguards
from covey.algorithms.mixture.model import CovarianceType, Mixture
from covey.algorithms.mixture.summary import partition_mixture
from covey.rows.local import LocalRows

# "round" is one spherical covariance for all components.
Form = Literal["full", "tied", "diag", "round"]
FORMS: dict[Form, CovarianceType] = {
    "full": "full",
    "tied": "tied",
    "diag": "diag",
    "round": "spherical",
}


class GaussianFit(NamedTuple):
    mixture: Mixture
    score: float  # the mean log-likelihood
    labels: Array
    probabilities: Floats  # of those labels


def fit_gaussians(
    points: Floats,
    labels: Array,
    form: Form,
    borrowed: float | None = None,
    floor: Floats | None = None,
    steps: int = 12,
    tol: float = 2e-3,
) -> GaussianFit:
    """Each covariance borrows so many rows' worth: by default, enough to estimate one from."""
    (count, columns), rows = points.shape, LocalRows(points)
    labels = np.unique(labels, return_inverse=True)[1]
    lent = columns + 2 if borrowed is None else borrowed
    floor = 1e-3 * points.var(axis=0) if floor is None else floor
    em = EM(rows, Safeguards(np.full(columns, floor.min()) if form == "round" else floor))

    def shrunk(mixture: Mixture) -> Mixture:
        if form == "tied":
            return mixture
        shares = 1 if form == "round" else lent / (mixture.weights * count + lent)
        spreads = mixture.covariances
        return replace(mixture, covariances=spreads + ((mixture.pooled - spreads).T * shares).T)

    size, least = int(labels.max()) + 1, em.safeguards.floor
    start = partition_mixture(points, np.ones(count), labels, size, FORMS[form], least)
    state = em.expect(shrunk(start))
    for _ in range(steps):
        last, state = state, em.expect(shrunk(em.maximise(state)))
        if (state.score - last.score) * count < max(0.1, tol * count):
            break
    return GaussianFit(state.mixture, state.score, *rows.likeliest(state.mixture.gaussians))
