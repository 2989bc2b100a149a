"""The KMeans estimator."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self, cast

from numpy.typing import ArrayLike

from covey._types import Array, Floats
from covey.algorithms.kmeans import Start, Watcher, fit_kmeans
from covey.algorithms.lloyd import State
from covey.estimators.centres import CentresEstimator, Init
from covey.estimators.common import generator
from covey.estimators.parameters import Count, Device, NonNegative, Seed, Whole, check_parameters
from covey.rows.anywhere import as_read, rows_of
from covey.rows.homes import home_of, on_host
from covey.rows.protocols import KMeansRows


@dataclass(frozen=True)
class KMeansStep:
    """What a callback sees after each iteration. Runs count from 0 and iterations from 1."""

    run: int
    iteration: int
    centers: Floats
    inertia: float


class KMeans(CentresEstimator):
    """K-means clustering, with scikit-learn's interface.

    X may also be a memory map, a SciPy sparse matrix, a Dask array, or an array on a GPU.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, array or callable, default="k-means++"
        Greedy k-means++, rows drawn by weight, centres of shape (n_clusters, n_features), or
        ``init(X, n_clusters, random_state=...)`` returning those. From an array or a callable the
        fit is Lloyd's algorithm exactly, whatever `refine` says.
    n_init : "auto" or int, default="auto"
        Runs, of which the lowest inertia wins. "auto" is 10 for a callable, and for "random"
        with ``refine=False``; otherwise 1.
    max_iter : int, default=300
        The most iterations in a run. Swaps that are tried and undone do not count.
    tol : float, default=1e-4
        A run ends once the centres' summed squared moves are at most `tol` times the mean
        variance of the columns, and the inertia fell by at most ``10 * tol`` of itself.
    verbose : int, default=0
        Print each iteration's inertia.
    random_state : int, RandomState, Generator or None, default=None
    copy_x : bool, default=True
        Has no effect: X is never written to.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: the result is the same, and covey picks its own shortcuts.
    metric : {"euclidean", "cosine"}, default="euclidean"
        With "cosine", only the rows' directions matter, centres have unit length, and distances
        and inertia are in terms of one minus the cosine.
    refine : bool, default=True
        Escape local optima by merging and splitting clusters, and on small data finish by moving
        single rows. False gives the textbook algorithm.
    callback : callable, optional
        Called with a `KMeansStep` after each iteration.
    device : {"cuda", "cuda:N", "cpu"} or torch.device, optional
        Where to work; by default, where X is. Rows in memory are sent to a GPU, in chunks if they
        do not fit, and give NumPy results. It needs ``covey[gpu]``
        and ``COVEY_GPU_KERNELS=1``.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
    labels_ : int32 array of shape (n_samples,)
        Each row's nearest centre in `cluster_centers_`.
    inertia_ : float
        The weighted sum of squared distances to those centres.
    n_iter_ : int
    history_ : array of shape (n_iter_,)
        The inertia after each iteration of the best run.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where X had names for its columns.

    Examples
    --------
    >>> from covey import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0], [1], [10], [11]])
    >>> sorted(model.cluster_centers_.ravel().tolist()), model.inertia_
    ([0.5, 10.5], 1.0)
    """

    def __init__(
        self,
        n_clusters: Count = 8,
        *,
        init: Init = "k-means++",
        n_init: Count | Literal["auto"] = "auto",
        max_iter: Count = 300,
        tol: NonNegative = 1e-4,
        verbose: Whole | bool = 0,
        random_state: Seed = None,
        copy_x: bool = True,
        algorithm: Literal["lloyd", "elkan"] = "lloyd",
        metric: Literal["euclidean", "cosine"] = "euclidean",
        refine: bool = True,
        callback: Callable[[KMeansStep], object] | None = None,
        device: Device = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.refine = refine
        self.callback = callback
        self.device = device

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the clusters of X. A weight counts as that many copies of its row."""
        self._fit(X, sample_weight)
        return self

    def fit_transform(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Fit, and return each row's distance to each centre."""
        if home_of(X) == "dask":
            return self._transform(self._fit(X, sample_weight))
        return super().fit_transform(X, y, sample_weight)

    def _fit(self, X: ArrayLike, sample_weight: ArrayLike | None) -> Any:
        """Fit, and return the values of X as they were read."""
        check_parameters(self, KMeans)
        values = self._input(X, fitting=True)
        rows = rows_of(values, sample_weight, on_sphere=self._on_sphere, device=self._gpu(values))
        values = as_read(values, rows)
        self._check_count(rows.count)
        start, runs = self._start_and_runs(values, rows)
        watched = self.callback is not None or self.verbose
        fit = fit_kmeans(
            rows,
            int(self.n_clusters),
            generator(self.random_state) if isinstance(start, str) else None,
            start=start,
            runs=runs,
            max_iter=int(self.max_iter),
            tol=float(self.tol),
            refine=self.refine and isinstance(start, str),
            watcher=Watcher(on_step=(lambda *step: self._report(rows, *step)) if watched else None),
        )
        self.cluster_centers_ = rows.units.from_working(fit.centres)
        self.labels_ = on_host(fit.labels) if home_of(values) == "memory" else fit.labels
        self.history_ = self._inertia(rows, fit.history)
        self.inertia_ = float(self.history_[-1])
        self.n_iter_ = len(fit.history)
        self._warn_of_duplicates(fit.weights, sample_weight is not None, stacklevel=4)
        return values

    @property
    def _on_sphere(self) -> bool:
        return self.metric == "cosine"

    def _start_and_runs(self, values: Any, rows: KMeansRows) -> tuple[Start, int]:
        init, asked = self.init, None if isinstance(self.n_init, str) else int(self.n_init)
        if isinstance(init, str):
            return cast(Start, init), asked or (10 if init == "random" and not self.refine else 1)
        if not callable(init) and asked not in (None, 1):
            warnings.warn(
                f"Explicit initial centres make every run the same: doing 1 instead of {asked}.",
                RuntimeWarning,
                stacklevel=4,
            )
        return self._given_start(values, rows), (asked or 10) if callable(init) else 1

    def _report(self, rows: KMeansRows, run: int, iteration: int, state: State) -> None:
        if iteration == 0:
            return
        inertia = float(self._inertia(rows, state.inertia))
        if self.verbose:
            print(f"Run {run}, iteration {iteration}, inertia {inertia}.")
        if self.callback is not None:
            centres = rows.units.from_working(state.centres).copy()
            self.callback(KMeansStep(run, iteration, centres, inertia))
