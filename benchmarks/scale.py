"""Sparse rows, mini-batches, and a Dask cluster of two one-thread workers."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks import data, kmeans
from benchmarks.workload import Arrays, Contender, Workload

_CHUNK_ROWS = 1_000_000


def documents(folder: Path) -> Arrays:
    """100,000 unit rows of 100 of 50,000 terms; a term is common, or one of the row's topic."""
    rng, count, terms = np.random.default_rng(0), 100_000, 50_000
    ranks = (terms ** rng.random((count, 200))).astype(int)
    topics = rng.integers(40, size=(count, 1))
    drawn = (ranks + np.where(rng.random(ranks.shape) < 0.3, 1237 * topics, 0)) * 7919 % terms
    places = np.array([np.sort(rng.permutation(np.unique(row))[:100]) for row in drawn], np.int32)
    values = rng.gamma(2, size=places.shape)
    return {"X": values / np.linalg.norm(values, axis=1, keepdims=True), "places": places}


def _csr(job: Arrays) -> sparse.csr_array:
    starts = np.arange(len(job["X"]) + 1, dtype=np.int32) * 100
    return sparse.csr_array((job["X"].ravel(), job["places"].ravel(), starts))


def sparse_fit(module: str, job: Arrays) -> Callable[[], Arrays]:
    X = _csr(job)
    start = np.vstack([X[first : first + 30].mean(axis=0) for first in range(0, 600, 30)])
    model = import_module(module).KMeans(20, init=start, n_init=1, max_iter=10, tol=0)
    return lambda: {"inertia": model.fit(X).inertia_, "iterations": model.n_iter_}


def same_inertia(job: Arrays, answer: Arrays, reference: Arrays) -> tuple[bool, str]:
    is_same = abs(answer["inertia"] / reference["inertia"] - 1) < 1e-6
    return bool(is_same), f"inertia {answer['inertia']:.7g}, {answer['iterations']} iterations"


def mini_batches(module: str, job: Arrays) -> Callable[[], Arrays]:
    model = import_module(module).MiniBatchKMeans(1024, max_iter=5, random_state=0)
    return lambda: {"centres": model.fit(job["X"]).cluster_centers_, "labels": model.labels_}


def digits(folder: Path) -> Arrays:
    X = data.mnist(folder).astype(np.float32)
    return {"X": X, "start": data.distinct_rows(X, 1024), "iterations": np.array(20)}


def any_inertia(job: Arrays, answer: Arrays, reference: Arrays) -> tuple[bool, str]:
    return True, f"inertia {kmeans.inertia(job['X'], answer):.7g}"


def groups(count: int, folder: Path) -> Arrays:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((count, 16), np.float32)
    X += rng.normal(0, 1.5, (100, 16)).astype(np.float32)[rng.integers(100, size=count)]
    return {"X": X, "start": X[:100], "iterations": np.array(20)}


def unseeded_groups(folder: Path) -> Arrays:
    return {"X": groups(2_000_000, folder)["X"]}


def on_cluster(module: str, job: Arrays) -> Callable[[], Arrays]:
    """The rows are on the workers before the clock starts, and the labels are computed there."""
    import dask.array as da
    from distributed import Client, wait

    client = Client(n_workers=2, threads_per_worker=1, dashboard_address=None, silence_logs=50)
    parts = np.array_split(job["X"], max(len(job["X"]) // _CHUNK_ROWS, 4))
    sent = zip(client.scatter(parts), parts, strict=True)
    wait(X := da.concatenate([da.from_delayed(f, p.shape, p.dtype) for f, p in sent]).persist())
    start = {"init": job["start"]} if "start" in job else {"random_state": 0}
    model = import_module(module).KMeans(100, max_iter=20, tol=0, **start)

    def fit() -> Arrays:
        labels = model.fit(X).labels_.compute()
        return {"centres": np.asarray(model.cluster_centers_), "labels": labels}

    return fit


def nearest_inertia(job: Arrays, answer: Arrays, reference: Arrays) -> tuple[bool, str]:
    """By the centres alone, since a library's labels may be those of the step before."""
    centres, total = answer["centres"].astype(np.float64), 0.0
    for block in np.array_split(job["X"], len(job["X"]) // 20_000):
        nearest = (np.square(centres).sum(axis=1) - 2 * block @ centres.T).argmin(axis=1)
        total += np.square(block - centres[nearest]).sum()
    return True, f"inertia {total:.9g}"


_SPARSE: dict[str, Contender] = {
    "scikit-learn": partial(sparse_fit, "sklearn.cluster"),
    "covey": partial(sparse_fit, "covey"),
}
_MINI: dict[str, Contender] = {
    "covey, 20 of Lloyd": partial(kmeans.estimator, "covey"),
    "scikit-learn": partial(mini_batches, "sklearn.cluster"),
    "covey": partial(mini_batches, "covey"),
}
_OURS: dict[str, Contender] = {"covey": partial(on_cluster, "covey")}
_DASK_ML: dict[str, Contender] = {"dask-ml": partial(on_cluster, "dask_ml.cluster")}
_THREADS: dict[str, Contender] = {"two threads": partial(kmeans.estimator, "covey")}
WORKLOADS = [
    Workload("sparse-text", None, documents, _SPARSE, same_inertia),
    Workload("minibatch-mnist", None, digits, _MINI, any_inertia),
    Workload("dask-2m", None, partial(groups, 2_000_000), _OURS | _DASK_ML, nearest_inertia),
    Workload("dask-2m-seeding", None, unseeded_groups, _OURS | _DASK_ML, nearest_inertia),
    Workload("dask-20m", None, partial(groups, 20_000_000), _OURS | _THREADS, nearest_inertia),
]
