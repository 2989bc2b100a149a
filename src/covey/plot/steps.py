"""Records the steps of a fit, for animations."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from covey._types import Array, Floats
from covey.algorithms import lloyd
from covey.algorithms.kmeans import Watcher, fit_kmeans
from covey.methods.kmeans import METHOD as KMEANS
from covey.methods.kmeans import run_count
from covey.model.fit import size_order
from covey.model.predictors import Mixture
from covey.options import FitParams
from covey.rows.anywhere import rows_of
from covey.rows.local import LocalRows

_PLAIN_STARTS = 6
_SAME_SCORE = 1e-3


@dataclass(frozen=True)
class Step:
    """A fit after one iteration, in the user's units. Clusters are in order of final size."""

    centres: Floats
    objective: float  # the inertia, or a mixture's mean log-likelihood


@dataclass(frozen=True)
class MixtureStep(Step):
    mixture: Mixture
    weights: Floats
    covariances: Floats


def kmeans_steps(
    values: Array,
    k: int,
    seed: int,
    init: str | ArrayLike,
    refine: bool,
    runs: int = 1,
    on_sphere: bool = False,
    device: str | None = None,
) -> list[Step]:
    """The start and every iteration of the best run."""
    rows, seen = _rows(values, k, on_sphere), defaultdict[int, list[lloyd.State]](list)
    given = None if isinstance(init, str) else _start(init, k, rows)
    if given is None and init not in ("random", "k-means++"):
        raise ValueError(f"init is 'random', 'k-means++' or an array of centres, not {init!r}")
    fit = fit_kmeans(
        rows_of(values, on_sphere=on_sphere, device=device) if device else rows,
        k,
        np.random.default_rng(seed),
        start=("random" if init == "random" else "k-means++") if given is None else lambda: given,
        runs=runs,
        refine=refine,
        watcher=Watcher(on_step=lambda run, _, state: seen[run].append(state)),
    )
    best = next(states for states in seen.values() if states[-1].centres is fit.centres)
    order = size_order(fit.centres, fit.weights)
    centres = (rows.units.from_working(state.centres[order]) for state in best)
    inertias = rows.units.inertia(np.array([state.inertia for state in best]))
    return list(map(Step, centres, (inertias / 2 if on_sphere else inertias).tolist()))


def mixture_steps(
    values: Array, k: int, seed: int, init: str | ArrayLike, device: str | None = None
) -> list[Step]:
    from covey.algorithms.mixture.em import State
    from covey.algorithms.mixture.fit import Given, fit_mixture

    rows, states = _rows(values, k), list[State]()
    units, start = rows.units, init if isinstance(init, str) else "auto"
    if start not in ("auto", "kmeans", "k-means++", "random", "random_from_data"):
        raise ValueError(f"init is one of GaussianMixture's init_params, or means; not {init!r}")
    given = Given(means=None if isinstance(init, str) else _start(init, k, rows))
    rng = np.random.default_rng(seed)
    fit = fit_mixture(
        rows_of(values, device=device) if device else rows,
        k,
        rng,
        start=start,
        given=given,
        on_step=lambda run, _, state: states.append(state),
    )
    sizes = np.bincount(rows.likeliest(fit.mixture.gaussians)[0], minlength=k)
    order = size_order(fit.mixture.means, sizes)

    def step(state: State) -> Step:
        model = Mixture.from_working(state.mixture.gaussians.subset(order), units)
        return MixtureStep(
            model.means,
            float(units.log_density(state.score, rows.columns)),
            model,
            state.mixture.weights[order],
            units.from_working(state.mixture.covariances[order], 2),
        )

    return list(map(step, states))


def steps_to(values: Array, params: FitParams) -> list[Step]:
    """The steps of a fit that ends at the result of these parameters.

    A mixture's own start is so good that little is left to see, so EM from plain starts is
    preferred if it arrives at the same place.
    """
    if params.k is None or params.method not in ("kmeans", "gmm"):
        raise ValueError("an animation shows the steps of `method='kmeans'` or `method='gmm'`")
    if params.method == "kmeans":
        runs, on_sphere = run_count(LocalRows(values), params.k), KMEANS.is_spherical(params)
        return kmeans_steps(
            values, params.k, params.seed, "k-means++", True, runs, on_sphere, params.device
        )
    own = mixture_steps(values, params.k, params.seed, "auto", params.device)
    plain = (mixture_steps(values, params.k, seed, "k-means++") for seed in range(_PLAIN_STARTS))
    return next((s for s in plain if abs(s[-1].objective - own[-1].objective) < _SAME_SCORE), own)


def _rows(values: Array, k: int, on_sphere: bool = False) -> LocalRows:
    rows = LocalRows(values, on_sphere=on_sphere)
    if not 1 <= k <= rows.count:
        raise ValueError(f"cannot make {k:,} clusters from {rows.count:,} rows")
    return rows


def _start(init: ArrayLike, k: int, rows: LocalRows) -> Floats:
    centres = np.array(init, np.float64)
    if centres.size != k * rows.columns or not np.isfinite(centres).all():
        raise ValueError(f"init must be {k} finite rows of {rows.columns} columns")
    return rows.units.to_working(centres.reshape(k, rows.columns))
