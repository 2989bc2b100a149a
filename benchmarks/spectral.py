"""The spectral clustering workloads."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.workload import Arrays, Contender, Workload
from covey.inputs.images.idx import read_idx

_ROWS = 20_000


def estimator(module: str, job: Arrays, **options: object) -> Callable[[], Arrays]:
    warnings.filterwarnings("ignore", "Graph is not fully connected")
    k = len(np.unique(job["truth"]))
    model = import_module(module).SpectralClustering(k, random_state=0, **options)
    return lambda: {"labels": model.fit_predict(job["X"])}


def judge(job: Arrays, answer: Arrays, reference: Arrays) -> tuple[bool, str]:
    """As near the truth as scikit-learn's default solver comes."""
    from sklearn.metrics import adjusted_rand_score

    ours, theirs = (adjusted_rand_score(job["truth"], a["labels"]) for a in (answer, reference))
    return ours > theirs - 0.01, f"ARI {ours:.3f}"


def digits(folder: Path) -> Arrays:
    truth = read_idx(folder / "mnist/train-labels-idx1-ubyte.gz")
    return {"X": data.mnist_components(folder, 50)[:_ROWS], "truth": truth[:_ROWS]}


def blobs(rows: int, columns: int, k: int, sd: float, _: Path) -> Arrays:
    from sklearn.datasets import make_blobs

    X, truth = make_blobs(rows, columns, centers=k, cluster_std=sd, random_state=0)
    return {"X": X, "truth": truth}


def workload(name: str, make_job: Callable[[Path], Arrays], affinity: str) -> Workload:
    contenders: dict[str, Contender] = {
        "scikit-learn": partial(estimator, "sklearn.cluster", affinity=affinity),
        "covey": partial(estimator, "covey", affinity=affinity),
    }
    return Workload(name, f"Spectral, {affinity}", make_job, contenders, judge)


WORKLOADS = [
    workload("sp-mnist50", digits, "nearest_neighbors"),
    workload("sp-blobs10", partial(blobs, _ROWS, 50, 10, 1), "nearest_neighbors"),
    workload("sp-blobs30", partial(blobs, _ROWS, 50, 30, 5), "nearest_neighbors"),
    workload("sp-rbf150", partial(blobs, 150, 2, 3, 1), "rbf"),
    workload("sp-rbf1000", partial(blobs, 1000, 2, 5, 1), "rbf"),
    workload("sp-rbf3000", partial(blobs, 3000, 3, 8, 1), "rbf"),
]
