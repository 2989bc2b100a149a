"""Times the neighbour graph, covey.cluster and EVoC on many vectors made from real ones."""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import covey
from benchmarks.contend import peak_bytes
from covey._types import Array
from covey.neighbours.graph import find_neighbours

NEIGHBOURS = 20

_NEIGHBOURHOOD = 40
_WARMING_ROWS = 3000
_CHECKED_ROWS = 500


def graph(X: Array) -> Array:
    return find_neighbours(X, NEIGHBOURS, 0, X.mean(axis=0, dtype=np.float64)).nearest


CONTENDERS: dict[str, Callable[[Array], Array]] = {
    "graph": graph,
    "covey": lambda X: covey.cluster(X).labels,
    "EVoC": lambda X: import_module("evoc").EVoC().fit_predict(X),
}


def grown(real: Array, count: int) -> tuple[Array, Array]:
    """Unit vectors, each from a Gaussian fitted to a real row's neighbours, and that row."""
    rng = np.random.default_rng(0)
    sources = rng.integers(len(real), size=count)
    X = np.empty((count, real.shape[1]), np.float32)
    ends = np.bincount(sources, minlength=len(real)).cumsum()
    families = np.split(np.argsort(sources, kind="stable"), ends[:-1])
    for rows, near in zip(families, find_neighbours(real, _NEIGHBOURHOOD, 0).nearest, strict=True):
        mean = real[near].mean(axis=0)
        mix = rng.standard_normal((len(rows), _NEIGHBOURHOOD), np.float32) / _NEIGHBOURHOOD**0.5
        made = mean + mix @ (real[near] - mean)
        X[rows] = made / np.linalg.norm(made, axis=1, keepdims=True)
    return X, sources


def recall(X: Array, nearest: Array) -> float:
    units = X - X.mean(axis=0, dtype=np.float64).astype(np.float32)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    found = []
    for rows in np.array_split(np.arange(min(_CHECKED_ROWS, len(X))), 10):
        cosines = units[rows] @ units.T
        # One more than the neighbours, since a row is nearest to itself.
        true = np.argpartition(-cosines, NEIGHBOURS, axis=1)[:, : NEIGHBOURS + 1]
        found.append((nearest[rows, :, None] == true[:, None]).any(axis=2))
    return float(np.vstack(found).mean())


def measure(contender: str, path: Path) -> tuple[Array, str]:
    run, X = CONTENDERS[contender], np.load(path)
    run(X[:_WARMING_ROWS])
    before, wall, processor = peak_bytes(), time.perf_counter(), time.process_time()
    answer = run(X)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    added = (peak_bytes() - before) / 1e6
    return answer, f"{wall:7.2f} s ({processor:.2f} s of processor time) {added:6.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", type=Path, help="a .npz file of vectors X and their classes y")
    parser.add_argument("--rows", type=int, default=80_000)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    arguments = parser.parse_args()
    real = np.load(arguments.vectors)
    with threadpool_limits(1, user_api="blas"):  # the products are small
        X, sources = grown(real["X"], arguments.rows)
    print(f"{len(X):,} x {X.shape[1]} float32, {X.nbytes / 1e6:.0f} MB")
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "rows.npy"), X)
        for name in arguments.only:
            # A process for each, so that its peak of memory is its own.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                answer, cost = pool.submit(measure, name, path).result()
            if name == "graph":
                quality = f"{recall(X, answer):.1%} of the true neighbours"
            else:
                agreement = adjusted_rand_score(real["y"][sources], answer)
                quality = f"{answer.max() + 1} clusters, ARI {agreement:.2f}"
            print(f"  {name:6} {cost}  {quality}", flush=True)


if __name__ == "__main__":
    main()
