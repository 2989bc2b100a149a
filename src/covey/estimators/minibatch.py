"""The MiniBatchKMeans estimator."""

import math
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from covey._types import Floats
from covey.algorithms.kmeans import Start, fit_kmeans
from covey.algorithms.lloyd import Lloyd, mean_variance
from covey.algorithms.minibatch import Averages, Plateau, shuffled_batches
from covey.estimators.centres import CentresEstimator, Init
from covey.estimators.common import generator
from covey.estimators.parameters import Count, NonNegative, Seed, Whole, check_parameters
from covey.rows.anywhere import rows_of
from covey.rows.homes import refuse_remote
from covey.rows.protocols import KMeansRows

_START_STEPS = 10
_STREAM_PATIENCE = 10_000


class MiniBatchKMeans(CentresEstimator):
    """K-means that learns from a few rows at a time, with scikit-learn's interface.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, array or callable, default="k-means++"
        A named start is a short `KMeans` fit on `init_size` rows, seeded in that way.
    max_iter : int, default=100
        The most passes over the rows.
    batch_size : int, default=1024
    verbose : int, default=0
        Print each batch's inertia per row.
    compute_labels : bool, default=True
        Set `labels_`. `fit` ends with a full pass either way, which leaves no cluster empty.
    random_state : int, RandomState, Generator or None, default=None
    tol : float, default=0.0
        Stop once a batch moves the centres by at most this share of the columns' mean variance.
    max_no_improvement : int or None, default=10
        Stop once the smoothed inertia has not reached a new low for so many batches, or for half a
        pass if that is more.
    init_size : int, optional
        By default three batches, and at least three rows for each cluster.
    n_init : "auto" or int, default="auto"
        Starts, of which the best is used. "auto" is 3 for "random" and a callable, otherwise 1.
    reassignment_ratio : float, default=0.01
        A centre with under this share of the heaviest one's weight may move, to split a busy one.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
    labels_ : int32 array of shape (n_samples,)
    inertia_ : float
    n_iter_, n_steps_ : int
        The passes begun, and the batches learnt from.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where X had names for its columns.

    Examples
    --------
    >>> from covey import MiniBatchKMeans
    >>> model = MiniBatchKMeans(2, random_state=0).partial_fit([[0], [1], [10], [11]])
    >>> sorted(model.cluster_centers_.ravel().tolist())
    [0.5, 10.5]
    """

    def __init__(
        self,
        n_clusters: Count = 8,
        *,
        init: Init = "k-means++",
        max_iter: Count = 100,
        batch_size: Count = 1024,
        verbose: Whole | bool = 0,
        compute_labels: bool = True,
        random_state: Seed = None,
        tol: NonNegative = 0.0,
        max_no_improvement: Whole | None = 10,
        init_size: Count | None = None,
        n_init: Count | Literal["auto"] = "auto",
        reassignment_ratio: NonNegative = 0.01,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from shuffled batches of X. A weight counts as that many copies of its row."""
        check_parameters(self, MiniBatchKMeans)
        refuse_remote(X, "MiniBatchKMeans.fit, unlike KMeans and partial_fit,")
        values = self._input(X, fitting=True)
        rows, rng = rows_of(values, sample_weight), generator(self.random_state)
        self._check_count(rows.count)
        weights = None if sample_weight is None else np.ldexp(rows.weights, -rows.units.weight)
        usable = (
            np.arange(rows.count, dtype=np.uint32) if weights is None else np.flatnonzero(weights)
        )

        def batch_of(places: Any) -> tuple[Any, KMeansRows]:
            batch = values[chosen := usable[places]]
            return batch, rows.alike(batch, None if weights is None else weights[chosen])

        size = min(max(self.init_size or 3 * self.batch_size, 3 * self.n_clusters), len(usable))
        first = np.sort(rng.choice(len(usable), size, False)) if size < len(usable) else slice(None)
        small_shift = self._start(*batch_of(first), len(usable), rng)
        per_pass = math.ceil(len(usable) / self.batch_size)
        patience = self.max_no_improvement
        plateau = Plateau(patience and max(patience, per_pass // 2), per_pass / 2)
        for places in shuffled_batches(len(usable), int(self.batch_size), int(self.max_iter), rng):
            batch, before = batch_of(places)[1], self._centres().copy() if self.tol else None
            per_row = self._learn(batch) / np.ldexp(batch.total_weight, -batch.units.weight)
            if plateau.is_reached(per_row) or (
                before is not None and np.square(self._centres() - before).sum() <= small_shift
            ):
                break
        self.n_iter_ = math.ceil(self.n_steps_ / per_pass)
        lloyd = Lloyd(rows.partition(int(self.n_clusters)), False)
        state = lloyd.start(rows.units.to_working(self._centres()))
        self.cluster_centers_[:] = rows.units.from_working(state.centres)
        self.inertia_ = float(self._inertia(rows, state.inertia))
        self.__dict__.pop("labels_", None)
        if self.compute_labels:
            self.labels_ = lloyd.partition.labels
        self._warn_of_duplicates(state.totals.weights, sample_weight is not None, stacklevel=3)
        return self

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from X as one batch. Old batches fade, so a stream should not be sorted."""
        is_first = not hasattr(self, "_averages")
        if is_first:
            check_parameters(self, MiniBatchKMeans)
        elif self.n_clusters != len(self.cluster_centers_):
            raise ValueError("n_clusters has changed since the last batch; call fit to start again")
        values = self._input(X, fitting=is_first)
        rows = rows_of(values, sample_weight, points=None if is_first else self._centres())
        if is_first:
            self._check_count(rows.count)
            self._start(
                values,
                rows,
                max(_STREAM_PATIENCE, 100 * self.n_clusters),
                generator(self.random_state),
            )
        self._averages.centres = self._centres().copy()  # what the caller holds stays as it was
        self._learn(rows)
        if self.compute_labels:
            partition = rows.partition(int(self.n_clusters))
            totals = partition.assign(rows.units.to_working(self._centres()))
            self.labels_, self.inertia_ = (
                partition.labels,
                float(self._inertia(rows, totals.inertia)),
            )
        return self

    def _start(
        self, values: Any, rows: KMeansRows, patience: int, rng: np.random.Generator
    ) -> float:
        """Returns the move of the centres that `tol` allows."""
        k, init = int(self.n_clusters), self.init
        is_named, is_random = isinstance(init, str), isinstance(init, str) and init == "random"
        runs = (
            (3 if is_random or callable(init) else 1) if self.n_init == "auto" else int(self.n_init)
        )
        centres: Floats
        if is_named:
            start: Start = "random" if is_random else "k-means++"
            centres = fit_kmeans(
                rows, k, rng, start=start, runs=runs, max_iter=_START_STEPS
            ).centres
        else:
            given = self._given_start(values, rows)
            starts = [given() for _ in range(runs if callable(init) else 1)]
            centres = min(starts, key=lambda start: rows.partition(k).assign(start).inertia)
        self._averages, self.n_steps_ = Averages.at(rows.units.from_working(centres), patience), 0
        self.cluster_centers_ = self._averages.centres
        spread = self.tol and mean_variance(rows.partition(k).assign(centres))
        return float(self.tol * rows.units.from_working(spread, 2))

    def _learn(self, batch: KMeansRows) -> float:
        inertia = self._averages.learn(batch, float(self.reassignment_ratio))
        self.cluster_centers_, self.n_steps_ = self._averages.centres, self.n_steps_ + 1
        if self.verbose:
            print(f"Batch {self.n_steps_}, inertia per row {inertia / batch.count}.")
        return inertia
