"""Says how much of each large job more cores could not share, from a run on one thread."""

import argparse
import cProfile
import pstats
import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

import covey
from benchmarks import data
from benchmarks.everyday import Setting
from covey import _core
from covey._types import Array
from covey.neighbours.graph import find_neighbours
from covey.rows import blocks

THREADS = 64

Load = Callable[[Path], Array]


def _rows(name: str) -> Load:
    return lambda folder: Setting(True, folder, folder).rows(name)


def _photo(folder: Path) -> Array:
    return np.asarray(Image.open(folder / data.PHOTO).convert("RGB"))


def _fit(name: str, *arguments: Any, **options: Any) -> Callable[[Array], Any]:
    return getattr(covey, name)(*arguments, **options).fit


JOBS: dict[str, tuple[Load, Callable[[Array], Any]]] = {
    "km-pixels": (_rows("pixels 7000000x3"), _fit("KMeans", 16, random_state=0)),
    "km-blobs": (_rows("blobs 2000000x20"), _fit("KMeans", 8, random_state=0)),
    "km-text": (_rows("text 100000x384"), _fit("KMeans", 200, random_state=0)),
    "gmm-pixels": (_rows("pixels 2000000x3"), _fit("GaussianMixture", 8, random_state=0)),
    "gmm-blobs": (_rows("blobs 1000000x20"), _fit("GaussianMixture", 8, random_state=0)),
    "db-rings": (lambda _: data.rings(2_000_000), _fit("DBSCAN", 0.007, min_samples=20)),
    "db-mnist8": (_rows("mnist 70000x8"), _fit("DBSCAN", 1.2, min_samples=10)),
    "hdb-rings": (lambda _: data.rings(1_000_000), _fit("HDBSCAN", 1000, min_samples=10)),
    "hdb-mnist8": (_rows("mnist 70000x8"), _fit("HDBSCAN", 100, min_samples=10)),
    "graph": (_rows("text 100000x384"), lambda X: find_neighbours(X, 20, 0)),
    "cluster-blobs": (_rows("blobs 2000000x20"), covey.cluster),
    "cluster-text": (_rows("text 100000x384"), covey.cluster),
    "segment": (_photo, partial(covey.segment, k=8)),
}


class Tally:
    """Processor seconds by how many threads could share them, in the pool or in `map_blocks`."""

    def __init__(self) -> None:
        self._by_width: dict[int, float] = defaultdict(float)
        _core.tally_jobs()
        timed = partial(self._map_blocks, plain := blocks.map_blocks)
        for module in list(sys.modules.values()):
            if getattr(module, "__dict__", {}).get("map_blocks") is plain:
                vars(module)["map_blocks"] = timed

    def unshared(self, threads: int) -> float:
        """A clock that stops during the jobs that have work for this many threads."""
        for width, seconds in _core.tally_jobs().items():
            self._by_width[min(width, THREADS)] += seconds
        shared = sum(seconds for width, seconds in self._by_width.items() if width >= threads)
        return time.process_time() - shared

    def _map_blocks(self, plain: Any, count: int, size: int, work: Any) -> Iterator[Any]:
        def timed(block: slice) -> Any:
            start = self.unshared(2)
            result = work(block)
            seconds = self.unshared(2) - start
            self._by_width[min(-(-count // size), THREADS)] += seconds
            return result

        return plain(count, size, timed if count > size else work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    parser.add_argument("--filter", default="", help="a regular expression for the jobs to run")
    parser.add_argument(
        "--profile", type=int, metavar="N", help="list the code that N threads could not share"
    )
    arguments, tally = parser.parse_args(), Tally()

    def clocks() -> Array:
        return np.array([time.process_time(), tally.unshared(2), tally.unshared(THREADS)])

    print(f"{'':14} {'seconds':>8} {'outside the pool':>17} {f'under {THREADS} blocks':>16}")
    for name in filter(re.compile(arguments.filter).search, JOBS):
        load, run = JOBS[name]
        X = load(arguments.data)
        with threadpool_limits(1):
            run(X[: len(X) // 20])  # so that imports are not timed
            start = clocks()
            run(X)
            whole, serial, either = clocks() - start
            print(
                f"{name:14} {whole:8.2f} {serial / whole:17.1%} {(either - serial) / whole:16.1%}"
            )
            if arguments.profile:
                profile = cProfile.Profile(partial(tally.unshared, arguments.profile))
                profile.runcall(run, X)
                pstats.Stats(profile).strip_dirs().sort_stats("tottime").print_stats(25)


if __name__ == "__main__":
    main()
