"""K-means on a grid of shapes, to find cliffs."""

import argparse
import re
import statistics
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from benchmarks import kmeans
from benchmarks.turns import best_turns, launched, serve
from benchmarks.workload import Arrays

_PEERS = ("scikit-learn", "scikit-learn-intelex", "faiss")
_ITERATIONS, _MOST_WORK, _MOST_VALUES = 10, 1.8e10, 1.7e8
_JUDGED_ROWS = 5000


class Cell(NamedTuple):
    rows: int
    columns: int
    k: int
    dtype: str
    kind: str

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns} k={self.k} {self.dtype} {self.kind}"

    def job(self) -> Arrays:
        rng = np.random.default_rng(0)
        X = rng.random((self.rows, self.columns), self.dtype)
        if self.kind == "clustered":
            X += (
                2
                * rng.random((self.k, self.columns), self.dtype)[rng.integers(self.k, size=len(X))]
            )
        return {"X": X, "start": X[: self.k].copy(), "iterations": np.array(_ITERATIONS)}


def cells() -> list[Cell]:
    """Each shape in both widths, of which one is clustered and one uniform, by turns."""
    shapes = product((1000, 30_000, 10**6, 10**7), (1, 2, 16, 128, 1536), (2, 16, 250, 4096))
    kept = [
        (n, d, k)
        for n, d, k in shapes
        if 4 * k <= n and n * k * (d + 8) <= _MOST_WORK and n * d <= _MOST_VALUES
    ]
    return [
        Cell(*shape, dtype, ("clustered", "uniform")[(place + turn) % 2])
        for place, shape in enumerate(kept)
        for turn, dtype in enumerate(("float32", "float64"))
    ]


def prepared(contender: str, name: str) -> tuple[Callable[[], Arrays], Callable[[Arrays], float]]:
    job = next(cell for cell in cells() if str(cell) == name).job()

    def some_inertia(answer: Arrays) -> float:
        labels = answer["labels"][-_JUDGED_ROWS:]
        return kmeans.inertia(job["X"][-_JUDGED_ROWS:], answer | {"labels": labels})

    return kmeans.WORKLOADS[-1].contenders[contender](job), some_inertia


def race(processes: dict[str, subprocess.Popen[str]], cell: Cell) -> float:
    """The fastest peer's time divided by covey's."""
    best = best_turns(processes, str(cell))
    seconds, inertia = best.pop("covey")
    peer = min(best, key=best.__getitem__)
    ratio, excess = best[peer][0] / seconds, inertia / best["scikit-learn"][1] - 1
    print(f"{cell!s:40} {seconds:8.4f} s {ratio:6.2f} x {peer:21} inertia {excess:+.1%}")
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", help="a regular expression for the cells to run")
    parser.add_argument("--contender", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.contender:
        return serve(partial(prepared, arguments.contender))
    with ExitStack() as stack:
        processes = {
            name: stack.enter_context(launched("benchmarks.grid", name))
            for name in (*_PEERS, "covey")
        }
        ratios = [race(processes, c) for c in cells() if re.search(arguments.filter, str(c))]
    losses = sum(ratio < 1 for ratio in ratios)
    mean = statistics.geometric_mean(ratios)
    print(
        f"{len(ratios)} cells: geometric mean {mean:.2f}, least {min(ratios):.2f}, {losses} under 1"
    )


if __name__ == "__main__":
    main()
