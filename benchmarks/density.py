"""The DBSCAN and HDBSCAN workloads."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.workload import Arrays, Contender, Workload
from covey._types import Array


def dbscan_estimator(module: str, job: Arrays) -> Callable[[], Arrays]:
    kind = import_module(module).DBSCAN

    def fit() -> Arrays:
        model = kind(float(job["eps"]), min_samples=int(job["points"]), n_jobs=-1).fit(job["X"])
        return {"labels": model.labels_, "core": model.core_sample_indices_}

    return fit


def dbscan_package(job: Arrays) -> Callable[[], Arrays]:
    run = import_module("dbscan").DBSCAN

    def fit() -> Arrays:
        labels, core = run(job["X"], eps=float(job["eps"]), min_samples=int(job["points"]))
        return {"labels": labels, "core": np.flatnonzero(core)}

    return fit


def hdbscan_estimator(
    module: str, itself: int, job: Arrays, **options: object
) -> Callable[[], Arrays]:
    """`itself` is 1 for a package that leaves the row itself out of min_samples."""
    kind = import_module(module).HDBSCAN
    settings = {"min_cluster_size": int(job["size"]), "min_samples": int(job["points"]) - itself}
    return lambda: {"labels": np.asarray(kind(**settings, **options).fit_predict(job["X"]))}


def summary(labels: Array) -> str:
    return f"{len(set(labels[labels >= 0].tolist()))} clusters, {np.sum(labels < 0):,} noise"


def judge_dbscan(job: Arrays, answer: Arrays, reference: Arrays) -> tuple[bool, str]:
    """The same core rows, core partition and noise. Border rows may go either way."""
    core, ours, theirs = reference["core"], answer["labels"], reference["labels"]
    pairs = len(np.unique(np.column_stack([ours[core], theirs[core]]), axis=0))
    same = np.array_equal(answer["core"], core) and np.array_equal(ours < 0, theirs < 0)
    return same and pairs == len(set(ours[core])) == len(set(theirs[core])), summary(ours)


def judge_hdbscan(job: Arrays, answer: Arrays, reference: Arrays) -> tuple[bool, str]:
    """Packages break ties between equal edges differently, which moves a few rows."""
    from sklearn.metrics import adjusted_rand_score

    agreement = adjusted_rand_score(answer["labels"], reference["labels"])
    return agreement > 0.99, f"{summary(answer['labels'])}, ARI {agreement:.4f}"


def dbscan(name: str, load: Callable[[Path], Array], eps: float, points: int) -> Workload:
    contenders: dict[str, Contender] = {
        "scikit-learn": partial(dbscan_estimator, "sklearn.cluster"),
        "covey": partial(dbscan_estimator, "covey"),
        "dbscan": dbscan_package,
    }
    if name != "db-rings":  # it compares all pairs, which takes minutes there
        contenders["scikit-learn-intelex"] = partial(dbscan_estimator, "sklearnex.cluster")
    settings = {"eps": np.array(eps), "points": np.array(points)}
    return Workload(
        name, "DBSCAN", lambda at: {"X": load(at), **settings}, contenders, judge_dbscan
    )


def hdbscan(name: str, load: Callable[[Path], Array], size: int) -> Workload:
    # scikit-learn takes quadratic time, so the reference is the hdbscan package, made exact.
    contenders: dict[str, Contender] = {
        "hdbscan": partial(hdbscan_estimator, "hdbscan", 1, approx_min_span_tree=False),
        "covey": partial(hdbscan_estimator, "covey", 0),
        "hdbscan-rs": partial(hdbscan_estimator, "hdbscan_rs", 0),
        "fast_hdbscan": partial(hdbscan_estimator, "fast_hdbscan", 1),
    }
    settings = {"size": np.array(size), "points": np.array(10)}
    return Workload(
        name, "HDBSCAN", lambda at: {"X": load(at), **settings}, contenders, judge_hdbscan
    )


WORKLOADS = [
    dbscan("db-rings", lambda _: data.rings(1_000_000), 0.01, 20),
    dbscan("db-lidar", data.lidar, 0.5, 10),
    dbscan("db-mnist8", partial(data.mnist_components, count=8), 1.2, 10),
    dbscan("db-mnist50", partial(data.mnist_components, count=50), 3.5, 10),
    hdbscan("hdb-rings", lambda _: data.rings(200_000), 200),
    hdbscan("hdb-mnist8", partial(data.mnist_components, count=8), 100),
]
