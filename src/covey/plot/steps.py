"""Records the steps of a fit, for animations."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from covey._types import Array, Floats
from covey.algorithms import lloyd
from covey.algorithms.kmeans import Watcher, fit_kmeans
from covey.methods.kmeans import METHOD as KMEANS
from covey.methods.kmeans import run_count
from covey.model.fit import size_order
from covey.model.predictors import Mixture
from covey.options import FitParams
from covey.rows.local import LocalRows
from covey.rows.protocols import Gaussians

_PLAIN_STARTS = 6
_SAME_SCORE = 1e-3


@dataclass(frozen=True)
class Step:
    """In the user's units, with clusters in the order of their final size."""

    centres: Floats
    objective: float  # the inertia, or a mixture's mean log-likelihood
    mixture: Mixture | None = None
    weights: Floats | None = None
    covariances: Floats | None = None


def kmeans_steps(
    values: Array,
    k: int,
    seed: int,
    init: str | Floats,
    refine: bool,
    runs: int = 1,
    on_sphere: bool = False,
) -> list[Step]:
    """The start and every iteration of the best run."""
    rows, seen = _rows(values, k, on_sphere), defaultdict[int, list[lloyd.State]](list)
    given = None if isinstance(init, str) else rows.units.to_working(_start(init, k, rows))
    if given is None and init not in ("random", "k-means++"):
        raise ValueError(f"init is 'random', 'k-means++' or an array of centres, not {init!r}")
    fit = fit_kmeans(
        rows,
        k,
        np.random.default_rng(seed),
        start=("random" if init == "random" else "k-means++") if given is None else lambda: given,
        runs=runs,
        refine=refine,
        watcher=Watcher(on_step=lambda run, _, state: seen[run].append(state)),
    )
    best = next(states for states in seen.values() if states[-1].centres is fit.centres)
    order = size_order(fit.centres, fit.weights)
    return [
        Step(
            rows.units.from_working(state.centres[order]),
            float(rows.units.inertia(state.inertia)) / (1 + on_sphere),
        )
        for state in best
    ]


def mixture_steps(values: Array, k: int, seed: int, init: str | Floats) -> list[Step]:
    from covey.algorithms.mixture.em import State
    from covey.algorithms.mixture.fit import Given, fit_mixture

    rows, states = _rows(values, k), list[State]()
    units, start = rows.units, init if isinstance(init, str) else "auto"
    if start not in ("auto", "kmeans", "k-means++", "random", "random_from_data"):
        raise ValueError(f"init is one of GaussianMixture's init_params, or means; not {init!r}")
    given = (
        Given() if isinstance(init, str) else Given(means=units.to_working(_start(init, k, rows)))
    )
    fit = fit_mixture(
        rows,
        k,
        np.random.default_rng(seed),
        start=start,
        given=given,
        on_step=lambda run, iteration, state: states.append(state),
    )
    sizes = np.bincount(rows.likeliest(fit.mixture.gaussians)[0], minlength=k)
    order = size_order(fit.mixture.means, sizes)

    def step(state: State) -> Step:
        model = Mixture.from_working(
            Gaussians(*(part[order] for part in state.mixture.gaussians)), units
        )
        return Step(
            model.means,
            float(units.log_density(state.score, rows.columns)),
            model,
            state.mixture.weights[order],
            units.from_working(state.mixture.covariances[order], 2),
        )

    return list(map(step, states))


def steps_to(values: Array, params: FitParams) -> list[Step]:
    """The steps of a fit that ends at the params's result.

    A mixture's own start is so good that little is left to see, so EM from plain starts is
    preferred if it arrives at the same place.
    """
    if params.k is None or params.method not in ("kmeans", "gmm"):
        raise ValueError("an animation shows the steps of `method='kmeans'` or `method='gmm'`")
    if params.method == "kmeans":
        runs = run_count(LocalRows(values), params.k)
        return kmeans_steps(
            values, params.k, params.seed, "k-means++", True, runs, KMEANS.is_spherical(params)
        )
    own = mixture_steps(values, params.k, params.seed, "auto")
    plain = (mixture_steps(values, params.k, seed, "k-means++") for seed in range(_PLAIN_STARTS))
    return next((s for s in plain if abs(s[-1].objective - own[-1].objective) < _SAME_SCORE), own)


def _rows(values: Array, k: int, on_sphere: bool = False) -> LocalRows:
    rows = LocalRows(values, on_sphere=on_sphere)
    if not 1 <= k <= rows.count:
        raise ValueError(f"cannot make {k:,} clusters from {rows.count:,} rows")
    return rows


def _start(centres: Floats, k: int, rows: LocalRows) -> Floats:
    if centres.size != k * rows.columns or not np.isfinite(centres).all():
        raise ValueError(f"init must be {k} finite rows of {rows.columns} columns")
    return centres.reshape(k, rows.columns)
