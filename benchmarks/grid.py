"""K-means on a grid of shapes, to find cliffs. Each contender has a process of its own.

They take turns on each cell, so that a slow spell of the machine falls on all alike.
"""

import argparse
import re
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import product
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

import numpy as np

from benchmarks import kmeans
from benchmarks.race import environment
from benchmarks.workload import Arrays

_PEERS = ("scikit-learn", "scikit-learn-intelex", "faiss")
_ITERATIONS, _MOST_WORK, _MOST_VALUES = 10, 1.8e10, 1.7e8
_JUDGED_ROWS = 5000
_TURN_SECONDS, _MORE_TURNS, _LONG_SECONDS = 0.06, 2, 0.4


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


def contend(name: str) -> None:
    """For each cell named on standard input, prints its least time and some rows' inertia."""
    named, last = {str(cell): cell for cell in cells()}, None
    for line in sys.stdin:
        if line != last:
            job, last = named[line.strip()].job(), line
            fit = kmeans.WORKLOADS[-1].contenders[name](job)
        seconds: list[float] = []
        while sum(seconds) < _TURN_SECONDS:
            started = time.perf_counter()
            answer = fit()
            seconds.append(time.perf_counter() - started)
        answer["labels"] = answer["labels"][-_JUDGED_ROWS:]
        print(min(seconds), kmeans.inertia(job["X"][-_JUDGED_ROWS:], answer), flush=True)


def launched(name: str) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "benchmarks.grid", "--contender", name]
    return subprocess.Popen(
        command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment(name), text=True
    )


def turn(process: subprocess.Popen[str], cell: Cell) -> tuple[float, ...]:
    assert process.stdin
    assert process.stdout
    time.sleep(0.03)  # for the threads of the last contender to stop spinning
    print(cell, file=process.stdin, flush=True)
    return tuple(map(float, process.stdout.readline().split()))


def race(processes: dict[str, subprocess.Popen[str]], cell: Cell) -> float:
    """The fastest peer's time divided by covey's."""
    best = {name: turn(process, cell) for name, process in processes.items()}
    for _ in range(_MORE_TURNS):
        for name in [name for name in best if best[name][0] < _LONG_SECONDS]:
            best[name] = min(best[name], turn(processes[name], cell))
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
        return contend(arguments.contender)
    with ExitStack() as stack:
        processes = {name: stack.enter_context(launched(name)) for name in (*_PEERS, "covey")}
        ratios = [race(processes, c) for c in cells() if re.search(arguments.filter, str(c))]
    losses = sum(ratio < 1 for ratio in ratios)
    mean = statistics.geometric_mean(ratios)
    print(
        f"{len(ratios)} cells: geometric mean {mean:.2f}, least {min(ratios):.2f}, {losses} under 1"
    )


if __name__ == "__main__":
    main()
