"""How good the default fits are, and how long they take, beside scikit-learn's defaults."""

import csv
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import cluster, mixture

import covey
from benchmarks import automatic, data
from benchmarks.race import parse_arguments
from covey._types import Array

KMEANS = {"covey": covey.KMeans, "scikit-learn": cluster.KMeans}
MIXTURES = {"covey": covey.GaussianMixture, "scikit-learn": mixture.GaussianMixture}
Problem = tuple[Array, int, float]  # rows, k, reference inertia


def timed_fit(model: Any, X: Array) -> tuple[Any, float]:
    started = time.perf_counter()
    return model.fit(X), time.perf_counter() - started


def near_reference(problems: Iterable[Problem]) -> None:
    problems = list(problems)
    for name, kind in KMEANS.items():
        kind(2).fit(problems[0][0])
        hits, seconds = [], 0.0
        for X, k, reference in problems:
            for seed in range(5):
                model, taken = timed_fit(kind(k, random_state=seed), X)
                hits.append(model.inertia_ <= 1.005 * reference)
                seconds += taken
        print(f"  {name:14} {sum(hits)} of {len(hits)} runs within 0.5%, {seconds:.2f} s in all")


def kmeans_sipu(folder: Path) -> None:
    with (folder / "battery/sipu_reference_sse.csv").open() as file:
        rows = [row for row in csv.reader(file) if row[0] not in ("name", "r15")]
    near_reference(
        (data.battery(folder, f"sipu/{name}"), int(k), float(sse)) for name, _, k, sse in rows
    )


def planted_groups() -> Iterator[Problem]:
    """Round groups whose sizes differ up to 50-fold, 6 to 14 deviations apart."""
    rng = np.random.default_rng(0)
    for columns in (3, 5, 10, 20, 30, 50):
        for k in (10, 25, 50, 80):
            centres = rng.normal(size=(k, columns))
            gaps = np.sort(np.linalg.norm(centres[:, None] - centres, axis=2), axis=1)[:, 1]
            centres *= rng.uniform(6, 14) / np.median(gaps)
            groups = np.repeat(np.arange(k), (20 * 50 ** rng.random(k)).astype(int))
            spreads = rng.uniform(0.6, 1.4, k)[groups, None]
            X = centres[groups] + spreads * rng.normal(size=(len(groups), columns))
            yield X, k, cluster.KMeans(k, init=centres, tol=0).fit(X).inertia_


def kmeans_planted(folder: Path) -> None:
    near_reference(planted_groups())


def kmeans_mnist(folder: Path) -> None:
    X = data.mnist(folder).astype(np.float32)
    for name, kind in KMEANS.items():
        model, seconds = timed_fit(kind(1024, random_state=0), X)
        print(f"  {name:14} inertia {model.inertia_:,.0f} at k=1024, {seconds:.1f} s")


def mixture_battery(folder: Path) -> None:
    paths = sorted(folder.glob("battery/*/*.data.gz"))
    behind = []
    for path in paths:
        X, k = np.loadtxt(path), int(np.loadtxt(str(path).replace(".data.", ".labels0.")).max())
        ours, theirs = (kind(k, random_state=0).fit(X).score(X) for kind in MIXTURES.values())
        if ours < theirs - 1e-9:
            behind.append(f"{path.name} by {theirs - ours:.2g}")
    print(f"  at least as likely on {len(paths) - len(behind)} of {len(paths)}; behind: {behind}")


def mixture_large(folder: Path) -> None:
    sets = {
        "pixels": (data.pixels(folder, 1_000_000), 8),
        "MNIST-50": (data.mnist_components(folder, 50), 10),
    }
    for title, (X, k) in sets.items():
        for name, kind in MIXTURES.items():
            model, seconds = timed_fit(kind(k, random_state=0), X)
            print(f"  {title:9} {name:14} log-likelihood {model.score(X):.4f}, {seconds:.2f} s")
        tenth = timed_fit(covey.GaussianMixture(k, random_state=0), X[::10].copy())[1]
        print(f"  {title:9} covey on a tenth of the rows: {tenth:.2f} s")


STUDIES = [
    kmeans_sipu,
    kmeans_planted,
    kmeans_mnist,
    mixture_battery,
    mixture_large,
    automatic.auto_tables,
    automatic.auto_table_speed,
    automatic.auto_battery,
    automatic.auto_shapes,
    automatic.auto_clouds,
    automatic.auto_speed,
    automatic.silhouette_speed,
]


def main() -> None:
    arguments = parse_arguments(__doc__)
    for study in STUDIES:
        name = study.__name__.replace("_", "-")
        if re.search(arguments.filter, name):
            print(name, flush=True)
            study(arguments.data)


if __name__ == "__main__":
    main()
