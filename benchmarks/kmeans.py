"""The k-means workloads: the same start, the same iterations, and no early stop."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.workload import Arrays, Contender, Workload
from covey._types import Array


def estimator(module: str, job: Arrays, **options: object) -> Callable[[], Arrays]:
    kind = import_module(module).KMeans
    settings = {"init": job["start"], "n_init": 1, "max_iter": int(job["iterations"]), "tol": 0}

    def fit() -> Arrays:
        model = kind(len(job["start"]), **settings, **options).fit(job["X"])
        return {"centres": model.cluster_centers_, "labels": model.labels_}

    return fit


def faiss(job: Arrays) -> Callable[[], Arrays]:
    kind = import_module("faiss").Kmeans
    X, start = job["X"].astype(np.float32, copy=False), job["start"].astype(np.float32)
    every_row = {"max_points_per_centroid": len(X), "min_points_per_centroid": 1}

    def fit() -> Arrays:
        model = kind(X.shape[1], len(start), niter=int(job["iterations"]), **every_row)
        model.train(X, init_centroids=start)
        return {"centres": model.centroids, "labels": model.assign(X)[1]}

    return fit


def mlpack(algorithm: str, job: Arrays) -> Callable[[], Arrays]:
    kmeans = import_module("mlpack").kmeans
    X = job["X"].astype(np.float64, copy=False)

    def fit() -> Arrays:
        result = kmeans(
            clusters=len(job["start"]),
            input_=X,
            initial_centroids=job["start"].astype(np.float64),
            max_iterations=int(job["iterations"]),
            algorithm=algorithm,
            labels_only=True,
            copy_all_inputs=True,  # or it takes over the array, and spoils the next run
        )
        return {"centres": result["centroid"], "labels": result["output"].ravel().astype(int)}

    return fit


def inertia(X: Array, answer: Arrays) -> float:
    centres, labels = answer["centres"].astype(np.float64), answer["labels"]
    blocks = (slice(begin, begin + 10_000) for begin in range(0, len(X), 10_000))
    return float(sum(np.square(X[block] - centres[labels[block]]).sum() for block in blocks))


def judge(job: Arrays, answer: Arrays, reference: Arrays) -> tuple[bool, str]:
    """Rounding in float32 sends peers down slightly different paths, hence the 0.1%."""
    found = inertia(job["X"], answer)
    return abs(found / inertia(job["X"], reference) - 1) < 1e-3, f"inertia {found:.7g}"


def workload(
    name: str,
    load: Callable[[Path], Array],
    dtype: type,
    k: int,
    iterations: int,
    *,
    trees: bool = False,
) -> Workload:
    def make_job(folder: Path) -> Arrays:
        X = load(folder).astype(dtype)
        return {"X": X, "start": data.distinct_rows(X, k), "iterations": np.array(iterations)}

    contenders: dict[str, Contender] = {
        "scikit-learn": partial(estimator, "sklearn.cluster"),
        "covey": partial(estimator, "covey"),
        "scikit-learn elkan": partial(estimator, "sklearn.cluster", algorithm="elkan"),
        "scikit-learn-intelex": partial(estimator, "sklearnex.cluster"),
        "faiss": faiss,
    }
    if trees:  # mlpack's methods are far behind in many columns
        for algorithm in ("pelleg-moore", "hamerly"):
            contenders[f"mlpack {algorithm}"] = partial(mlpack, algorithm)
    return Workload(name, "k-means", make_job, contenders, judge)


WORKLOADS = [
    workload("km-pixels", partial(data.pixels, count=2_000_000), np.float32, 16, 30, trees=True),
    workload(
        "km-birch", partial(data.battery, name="sipu/birch1"), np.float64, 100, 50, trees=True
    ),
    workload("km-patches", partial(data.patches, count=300_000), np.float32, 256, 30),
    workload("km-mnist", data.mnist, np.float32, 10, 40),
    workload("km-mnist-1024", data.mnist, np.float32, 1024, 20),
    workload("km-uniform", lambda _: data.uniform(200_000, 64), np.float32, 256, 20),
    workload("km-tiny", lambda _: data.uniform(300, 4), np.float64, 5, 20),
]
