"""The PCA workload: fit 50 components, and project the rows."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

import numpy as np

from benchmarks import data
from benchmarks.workload import Arrays, Workload


def estimator(module: str, job: Arrays) -> Callable[[], Arrays]:
    kind = import_module(module).PCA
    return lambda: {"scores": kind(50).fit_transform(job["X"])}


def judge(job: Arrays, answer: Arrays, reference: Arrays) -> tuple[bool, str]:
    found, expected = (a["scores"].var(axis=0, dtype=np.float64) for a in (answer, reference))
    return np.allclose(found, expected, rtol=1e-3), f"variance kept {found.sum():.5f}"


WORKLOADS = [
    Workload(
        "pca-mnist",
        None,
        lambda folder: {"X": data.mnist(folder).astype(np.float32)},
        {
            "scikit-learn": partial(estimator, "sklearn.decomposition"),
            "covey": partial(estimator, "covey"),
        },
        judge,
    )
]
