"""How right and how quick covey.cluster is when told nothing."""

import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import cluster, metrics, mixture

import covey
from benchmarks.shapes import grouped_sets, single_clouds
from covey._types import Array

_SEEDS = range(4)


def score(X: Array, references: list[Array], seed: int) -> float:
    """The ARI against the best reference, leaving out its noise rows."""
    labels = covey.cluster(X, seed=seed).labels
    return max(metrics.adjusted_rand_score(y[y >= 0], labels[y >= 0]) for y in references)


def battery(folder: Path) -> Iterator[tuple[str, Array, list[Array]]]:
    for path in sorted(folder.glob("battery/*/*.data.gz")):
        name, X = path.name.removesuffix(".data.gz"), np.loadtxt(path)
        if len(X) <= 10_000:
            yield name, X, [np.loadtxt(file) - 1 for file in path.parent.glob(f"{name}.labels*")]


def _report(seed: int, scores: dict[str, float]) -> None:
    low = ", ".join(f"{name} {value:.2f}" for name, value in scores.items() if value < 0.8)
    print(f"  seed {seed}: mean ARI {statistics.mean(scores.values()):.3f} on {len(scores)}; {low}")


def _tables(folder: Path) -> list[tuple[pd.DataFrame, Array]]:
    tables = map(pd.read_csv, sorted(folder.glob("labelled/*.csv.gz")))
    return [(table.drop(columns="class"), table["class"].factorize()[0]) for table in tables]


def auto_tables(folder: Path) -> None:
    tables, ari = _tables(folder), metrics.adjusted_rand_score
    for seed in _SEEDS:
        scores = []
        for table, truth in tables:
            found = covey.cluster(table, seed=seed)
            told = covey.cluster(table, k=int(truth.max()) + 1, seed=seed)
            each = [ari(truth, answer.labels) for answer in (found, *found.alternatives)]
            scores.append((each[0], ari(truth, told.labels), max(each)))
        nothing, told_k, best = np.mean(scores, axis=0)
        print(
            f"  seed {seed}: told nothing {nothing:.3f}, told k {told_k:.3f}, of three {best:.3f}"
        )


def _by_silhouette(table: pd.DataFrame) -> int:
    flags = pd.get_dummies(table).astype(float)
    X = ((flags - flags.mean()) / flags.std()).fillna(0).to_numpy()

    def silhouette(k: int) -> float:
        labels = cluster.KMeans(k, random_state=0).fit_predict(X)
        return metrics.silhouette_score(X, labels, sample_size=2000, random_state=0)

    return max(range(2, 16), key=silhouette)


def auto_table_speed(folder: Path) -> None:
    tables = [table for table, _ in _tables(folder)]
    for name, choose in {"covey": covey.cluster, "scikit-learn": _by_silhouette}.items():
        print(f"  {name:14} {_seconds(partial(list, map(choose, tables)), 1):.1f} s")


def auto_battery(folder: Path) -> None:
    for seed in _SEEDS:
        _report(seed, {name: score(X, ys, seed) for name, X, ys in battery(folder)})


def auto_shapes(folder: Path) -> None:
    # Draws that played no part in setting the constants.
    for seed in range(100, 103):
        _report(seed, {name: score(X, [y], 0) for name, X, y in grouped_sets(seed)})


def auto_clouds(folder: Path) -> None:
    for kinds in (
        ["uniform", "gaussian"],
        ["lognormal", "exponential", "student", "round student"],
    ):
        verdicts = Counter(covey.cluster(X).verdict for _, X in single_clouds(100, kinds, 120))
        print(f"  {', '.join(kinds)}: {dict(verdicts)}")


def _seconds(work: Callable[[], object], runs: int = 2) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def _blobs(count: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    centres, labels = 3 * rng.standard_normal((6, 10)), rng.integers(6, size=count)
    return centres[labels] + rng.standard_normal((count, 10)), labels


def auto_speed(folder: Path) -> None:
    small, large = _blobs(10_000)[0], _blobs(1_000_000)[0]
    jobs: dict[str, Callable[[], object]] = {
        "covey, 10,000 x 10": lambda: covey.cluster(small),
        "covey, 1,000,000 x 10": lambda: covey.cluster(large),
        "scikit-learn's sweep, 10,000 x 10": lambda: [
            mixture.GaussianMixture(k, random_state=0).fit(small).bic(small) for k in range(1, 11)
        ],
    }
    for name, job in jobs.items():
        print(f"  {name:34} {_seconds(job):.2f} s")


def silhouette_speed(folder: Path) -> None:
    X, labels = _blobs(50_000)
    for name, module in {"covey": covey.metrics, "scikit-learn": metrics}.items():
        started = time.perf_counter()
        found = module.silhouette_score(X, labels)
        print(f"  {name:14} {found:.10f}, {time.perf_counter() - started:.2f} s")
