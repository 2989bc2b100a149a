"""The MiniBatchKMeans estimator."""

import math
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from covey._types import Floats
from covey.algorithms.kmeans import Start, fit_kmeans
from covey.algorithms.lloyd import Lloyd, mean_variance
from covey.algorithms.minibatch import Averages, Plateau, shuffled_batches
from covey.algorithms.stream import Stream
from covey.estimators.centres import CentresEstimator, Init
from covey.estimators.common import checked_array, column_count, generator
from covey.estimators.parameters import Count, NonNegative, Seed, Whole, check_parameters
from covey.rows.anywhere import as_read, rows_of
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
        With 0 no centre is ever relocated, which a sorted stream needs unless `init` places them.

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

        def some(places: Any) -> tuple[Any, Floats | None]:
            chosen = usable.take(places)
            # `take` is three times quicker than indexing, but copies all of a strided array first.
            is_whole = isinstance(values, np.ndarray) and values.flags.c_contiguous
            batch = values.take(chosen, axis=0) if is_whole else values[chosen]
            return batch, None if weights is None else weights[chosen]

        size = min(max(self.init_size or 3 * self.batch_size, 3 * self.n_clusters), len(usable))
        first = (
            np.sort(rng.choice(len(usable), size, False)) if size < len(usable) else np.arange(size)
        )
        # These rows have ranges of their own, so that rows of no weight do not sway the seeding.
        sample = some(first)
        averages, small_shift = self._start(sample[0], rows_of(*sample), len(usable), rng)
        per_pass = math.ceil(len(usable) / self.batch_size)
        patience = self.max_no_improvement
        plateau = Plateau(patience and max(patience, per_pass // 2), per_pass / 2)
        self.n_steps_ = 0
        for places in shuffled_batches(len(usable), int(self.batch_size), int(self.max_iter), rng):
            batch, before = rows.alike(*some(places)), averages.centres.copy() if self.tol else None
            inertia = self._learn(averages, batch)
            if plateau.is_reached(inertia / np.ldexp(batch.total_weight, -batch.units.weight)) or (
                before is not None and np.square(averages.centres - before).sum() <= small_shift
            ):
                break
        self.n_iter_ = math.ceil(self.n_steps_ / per_pass)
        lloyd = Lloyd(rows.partition(int(self.n_clusters)), False)
        state = lloyd.start(rows.units.to_working(averages.centres))
        averages.centres = rows.units.from_working(state.centres)
        self._stream = Stream(averages, np.ldexp(state.totals.weights, -rows.units.weight), rng)
        self.cluster_centers_ = averages.centres.copy()
        self.inertia_ = float(self._inertia(rows, state.inertia))
        self.__dict__.pop("labels_", None)
        if self.compute_labels:
            self.labels_ = lloyd.partition.labels
        self._warn_of_duplicates(state.totals.weights, sample_weight is not None, stacklevel=3)
        return self

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from X as one batch. Batches may come in any order, sorted by cluster too."""
        if not hasattr(self, "_stream"):
            check_parameters(self, MiniBatchKMeans)
        values = self._input(X, fitting=not hasattr(self, "n_features_in_"))
        centres = None
        if hasattr(self, "cluster_centers_"):
            shape = None, column_count(values)
            centres = checked_array(self.cluster_centers_, "cluster_centers_", shape)
        if centres is not None and self.n_clusters != len(centres):
            raise ValueError(
                f"n_clusters has changed, or is not the {len(centres)} of cluster_centers_; "
                "call fit to start again"
            )
        rows = rows_of(values, sample_weight, points=centres)
        self._stream = self._stream_from(centres, as_read(values, rows), rows)
        self._learn(self._stream, rows)
        self.cluster_centers_ = self._stream.averages.centres.copy()
        if self.compute_labels:
            partition = rows.partition(int(self.n_clusters))
            totals = partition.assign(rows.units.to_working(self.cluster_centers_))
            self.labels_ = partition.labels
            self.inertia_ = float(self._inertia(rows, totals.inertia))
        return self

    def _stream_from(self, centres: Floats | None, values: Any, rows: KMeansRows) -> Stream:
        """The stream so far, at the present centres: they may have been set by hand."""
        stream: Stream | None = getattr(self, "_stream", None)
        if stream and centres is not None and stream.averages.centres.shape == centres.shape:
            is_same = np.array_equal(stream.averages.centres, centres)
            return stream if is_same else stream.restarted_at(centres)
        patience, rng = max(_STREAM_PATIENCE, 100 * self.n_clusters), generator(self.random_state)
        if centres is None:
            self._check_count(rows.count)
            averages = self._start(values, rows, patience, rng)[0]
        else:
            averages = Averages.at(centres, patience)
        self.n_steps_ = 0
        return Stream(averages, averages.weights, rng)

    def _start(
        self, values: Any, rows: KMeansRows, patience: int, rng: np.random.Generator
    ) -> tuple[Averages, float]:
        """The starting averages, and the move of the centres that `tol` allows."""
        k, init = int(self.n_clusters), self.init
        is_random = isinstance(init, str) and init == "random"
        usual_runs = 3 if is_random or callable(init) else 1
        runs = usual_runs if self.n_init == "auto" else int(self.n_init)
        if isinstance(init, str):
            start: Start = "random" if is_random else "k-means++"
            fit = fit_kmeans(rows, k, rng, start=start, runs=runs, max_iter=_START_STEPS)
            centres = fit.centres
        else:
            given = self._given_start(values, rows)
            starts = [given() for _ in range(runs if callable(init) else 1)]
            centres = min(starts, key=lambda start: rows.partition(k).assign(start).inertia)
        spread = self.tol and mean_variance(rows.partition(k).assign(centres))
        averages = Averages.at(rows.units.from_working(centres), patience)
        return averages, float(self.tol * rows.units.from_working(spread, 2))

    def _learn(self, learner: Averages | Stream, batch: KMeansRows) -> float:
        inertia = learner.learn(batch, float(self.reassignment_ratio))
        self.n_steps_ += 1
        if self.verbose:
            print(f"Batch {self.n_steps_}, inertia per row {inertia / batch.count}.")
        return inertia
