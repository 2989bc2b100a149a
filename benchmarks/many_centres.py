"""How soon k-means with many centres reaches the inertia of other libraries' defaults."""

import argparse
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

import covey
from benchmarks.turns import best_turns, launched, serve
from covey._types import Array

CLUSTERS = 1024


def faiss(X: Array) -> Array:
    model = import_module("faiss").Kmeans(X.shape[1], CLUSTERS)
    model.train(X)
    return model.centroids


def clostera(X: Array) -> Array:
    model = import_module("clostera").Clusterer(k=CLUSTERS, metric="euclidean")
    model.fit(X)
    return model.dense_centers_


def superkmeans(X: Array) -> Array:
    return import_module("superkmeans").SuperKMeans(CLUSTERS, X.shape[1]).train(X)


PEERS = {"faiss": faiss, "clostera": clostera, "SuperKMeans": superkmeans}


def fitted(X: Array, max_iter: int = 300) -> covey.KMeans:
    return covey.KMeans(CLUSTERS, max_iter=max_iter, random_state=0).fit(X)


def inertia(X: Array, centres: Array) -> float:
    """That of all rows, whichever of them the centres were fitted to."""
    model = covey.KMeans(CLUSTERS)
    model.cluster_centers_ = centres
    return -model.score(X)


def prepared(X: Array, job: str) -> tuple[Callable[[], Array], Callable[[Array], float]]:
    """A job is a peer's name, or covey's `max_iter`."""
    if job in PEERS:
        return partial(PEERS[job], X), partial(inertia, X)
    return lambda: fitted(X, int(job)).cluster_centers_, partial(inertia, X)


def timed(contender: str, job: str, vectors: Path) -> tuple[float, ...]:
    with launched("benchmarks.many_centres", contender, str(vectors)) as process:
        return best_turns({contender: process}, job)[contender]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", type=Path, help="a .npy file, such as of embedded texts")
    parser.add_argument("--contender", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    X = np.load(arguments.vectors).astype(np.float32)
    if arguments.contender:
        return serve(partial(prepared, X))
    seconds, final = timed("covey", "300", arguments.vectors)
    print(f"{'covey':12} {seconds:6.2f} s, inertia {final:.6g}")
    history = fitted(X).history_
    for peer in PEERS:
        peer_seconds, target = timed(peer, peer, arguments.vectors)
        print(f"{peer:12} {peer_seconds:6.2f} s, inertia {target:.6g}", end="; ")
        if target < final:
            print("covey does not reach it")
            continue
        # `max_iter` also sets when swaps end, so the history gives only a first guess.
        max_iter = 1 + int(np.count_nonzero(history > target))
        while max_iter < 300 and fitted(X, max_iter).inertia_ > target:
            max_iter += 1
        seconds, reached = timed("covey", str(max_iter), arguments.vectors)
        share = seconds / peer_seconds
        print(f"covey, with max_iter={max_iter}: {reached:.6g} in {share:.2f} of that time")


if __name__ == "__main__":
    main()
