"""A small model that places rows in communities: Gaussian pieces of one shape, and no rows."""

from functools import reduce

import numpy as np

from covey._types import Array, Floats, Labels
from covey.algorithms.communities import renumbered
from covey.model.fit import cluster_means
from covey.model.predictors import Mixture
from covey.rows.blocks import map_blocks

_LEAST_PIECE = 10  # rows
_BLOCK_ROWS = 1024
_SHRINKAGE = 0.3  # of the covariance, towards a round one


def fit_pieces(points: Floats, labels: Labels, finer: Labels) -> Mixture:
    """A mixture with a component for each piece that the `finer` labels cut from a cluster."""
    pieces, clusters = _pieces(labels, finer)
    means = cluster_means(points, pieces)

    def scatter(block: slice) -> Floats:
        within = points[block] - means[pieces[block]]
        return within.T @ within

    covariance = reduce(np.add, map_blocks(len(points), _BLOCK_ROWS, scatter)) / len(points)
    spread = covariance.diagonal().mean() + 1e-9 * means.var() or 1
    covariance += _SHRINKAGE * (spread * np.eye(len(covariance)) - covariance)
    whitener = np.tril(np.linalg.inv(np.linalg.cholesky(covariance)))
    return Mixture(means, whitener[None], np.log(np.bincount(pieces) / len(points)), clusters)


def _pieces(labels: Labels, finer: Labels) -> tuple[Array, Labels]:
    """Each row's piece, and each piece's cluster. A tiny piece joins its cluster's largest."""
    keys = labels.astype(np.int64) * (finer.max() + 1) + finer
    _, firsts, pieces, sizes = np.unique(keys, True, True, True)
    clusters = labels[firsts]
    order = np.lexsort((-sizes, clusters))
    largest = order[np.unique(clusters[order], return_index=True)[1]]
    pieces = np.where(sizes[pieces] < _LEAST_PIECE, largest[labels], pieces)
    return renumbered(pieces), clusters[np.unique(pieces)]
