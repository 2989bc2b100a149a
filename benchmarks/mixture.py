"""The mixture workloads: the same start, and 20 EM iterations."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logsumexp

from benchmarks import data
from benchmarks.workload import Arrays, Workload
from covey._types import Array


def estimator(module: str, name: str, job: Arrays) -> Callable[[], Arrays]:
    kind = getattr(import_module(module), name)
    k = len(job["means"])
    settings = {
        "covariance_type": "full" if job["precisions"].ndim == 3 else "diag",
        "weights_init": np.full(k, 1 / k),
        "means_init": job["means"],
        "precisions_init": job["precisions"],
        "reg_covar": 1e-6,
        "max_iter": 20,
        "tol": 0,
    }

    def fit() -> Arrays:
        model: Any = kind(k, **settings).fit(job["X"])
        names = ("weights", "means", "covariances")
        return {name: np.asarray(getattr(model, f"{name}_")) for name in names}

    return fit


def log_likelihood(X: Array, answer: Arrays) -> float:
    logs = []
    for weight, mean, covariance in zip(
        answer["weights"], answer["means"], answer["covariances"], strict=True
    ):
        factor = np.linalg.cholesky(covariance if covariance.ndim == 2 else np.diag(covariance))
        squares = np.square((X - mean) @ np.linalg.inv(factor).T).sum(axis=1)
        logs.append(np.log(weight) - np.log(factor.diagonal()).sum() - squares / 2)
    return float(logsumexp(logs, axis=0).mean() - X.shape[1] / 2 * np.log(2 * np.pi))


def judge(job: Arrays, answer: Arrays, reference: Arrays) -> tuple[bool, str]:
    found = log_likelihood(job["X"], answer)
    return abs(found - log_likelihood(job["X"], reference)) < 1e-3, f"log-likelihood {found:.7f}"


def workload(name: str, load: Callable[[Path], Array], k: int, full: bool) -> Workload:
    def make_job(folder: Path) -> Arrays:
        X = load(folder)
        precision = np.linalg.inv(np.cov(X.T)) if full else 1 / X.var(axis=0)
        return {"X": X, "means": data.distinct_rows(X, k), "precisions": np.stack([precision] * k)}

    contenders = {
        "scikit-learn": partial(estimator, "sklearn.mixture", "GaussianMixture"),
        "covey": partial(estimator, "covey", "GaussianMixture"),
        "gmmx": partial(estimator, "gmmx", "GaussianMixtureSKLearn"),
    }
    return Workload(name, "mixtures", make_job, dict(contenders), judge)


WORKLOADS = [
    workload("gmm-pixels", partial(data.pixels, count=1_000_000), 8, full=True),
    workload("gmm-mnist50", partial(data.mnist_components, count=50), 10, full=True),
    workload("gmm-patches", partial(data.patches, count=200_000), 64, full=False),
]
