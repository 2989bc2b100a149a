"""The agglomerative clustering workloads."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.workload import Arrays, Contender, Workload
from covey._types import Array


def estimator(linkage: str, job: Arrays) -> Callable[[], Arrays]:
    model = import_module("covey").AgglomerativeClustering(10, linkage=linkage)
    return lambda: {"heights": model.fit(job["X"]).linkage_[:, 2]}


def fastcluster(linkage: str, job: Arrays) -> Callable[[], Arrays]:
    """For Ward, its function that needs no matrix."""
    module = import_module("fastcluster")
    build = module.linkage_vector if linkage == "ward" else module.linkage
    return lambda: {"heights": build(job["X"], linkage)[:, 2]}


def judge(job: Arrays, answer: Arrays, reference: Arrays) -> tuple[bool, str]:
    ours, theirs = answer["heights"], reference["heights"]
    return bool(np.allclose(ours, theirs, rtol=1e-6)), f"the root is at {ours[-1]:.6g}"


def workload(name: str, linkage: str, load: Callable[[Path], Array], rows: int) -> Workload:
    def make_job(folder: Path) -> Arrays:
        rng = np.random.default_rng(0)
        X = rng.choice(load(folder), rows, replace=False)
        # A little noise breaks ties, after which only one tree is right.
        return {"X": X + rng.normal(0, 1e-4 * X.std(), X.shape)}

    contenders: dict[str, Contender] = {
        "fastcluster": partial(fastcluster, linkage),
        "covey": partial(estimator, linkage),
    }
    family = "Ward" if linkage == "ward" else "Average and complete linkage"
    return Workload(f"tree-{linkage}-{name}", family, make_job, contenders, judge)


_MNIST = partial(data.mnist_components, count=30)

WORKLOADS = [
    workload("pixels", "ward", partial(data.pixels, count=30_000), 30_000),
    workload("lidar", "ward", data.lidar, 30_000),
    workload("mnist30", "ward", _MNIST, 15_000),
    workload("patches", "ward", lambda folder: data.patches(folder, 15_000)[:, :30], 15_000),
    workload("lidar", "average", data.lidar, 15_000),
    workload("mnist30", "average", _MNIST, 15_000),
    workload("lidar", "complete", data.lidar, 15_000),
    workload("mnist30", "complete", _MNIST, 15_000),
]
