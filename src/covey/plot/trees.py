"""The dendrogram of a hierarchical clustering."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from covey._types import Array, Floats
from covey.algorithms.hierarchy.tree import cut
from covey.drawing.palette import colour_of
from covey.drawing.tree import Branches
from covey.pipeline.messages import counted
from covey.plot.style import INK, LITERAL, drawable, panels, shortened, styled

_MOST_TIPS, _FEW_TIPS = 200, 40
_INCHES_PER_NAME, _WIDEST_NAME = 0.13, 30


class _Tree(NamedTuple):
    linkage: Floats
    k: int = 1
    labels: Array | None = None  # each leaf's cluster
    threshold: float | None = None
    rows: Array | None = None  # each leaf's row, if they are not all of `total`
    total: int = 0


def dendrogram(
    tree: Any,
    names: Sequence[Any] | None = None,
    ax: Axes | None = None,
    *,
    k: int | None = None,
    max_leaves: int | None = None,
) -> Axes:
    """A tree of merges, coloured by cluster, with the cut as a dashed line.

    `tree` is a fitted `AgglomerativeClustering`, a `Clustering` by Ward's method, or a linkage
    matrix. `names` has one name a row. `k` cuts it anew; a bare matrix has no other cut.

    Up to 200 rows are all drawn. Of more, or of more than `max_leaves`, only the top is, and each
    branch that ends early shows its number of rows in brackets.
    """
    found = _tree_of(tree)
    linkage, count = found.linkage, len(found.linkage) + 1
    if names is not None and len(names) != (found.total or count):
        raise ValueError(f"there are {len(names):,} names for {found.total or count:,} rows")
    if max_leaves is not None and max_leaves < 2:
        raise ValueError(f"max_leaves must be at least 2, not {max_leaves}")
    if k is not None:
        if not 1 <= k <= count:
            raise ValueError(f"k must be from 1 to the {count:,} rows, not {k}")
        found = found._replace(k=k, labels=cut(linkage, k), threshold=None)
    usual = count if count <= _MOST_TIPS else int(np.clip(2 * found.k, _FEW_TIPS, _MOST_TIPS))
    branches = Branches.of(linkage, min(max_leaves or usual, count))
    tips = len(branches.tips)
    # The cut numbers the tips in the order of their nodes.
    places = np.argsort(branches.tips)[cut(linkage, tips, in_order=True)]

    if ax is None:
        width = max(6.4, 1 + _INCHES_PER_NAME * min(tips, _MOST_TIPS)) if names is not None else 6.4
        ax = panels(1, size=(width, 4.8))[0]
    ax = styled(ax, "rows" if tips == count else "rows, or how many a branch holds", "distance")
    _draw_branches(ax, branches, found, _clusters_of(branches, found, places))
    if names is not None or tips <= _FEW_TIPS:
        _name_tips(ax, np.bincount(places), _rows_of(branches, found), names)
    else:
        ax.set(xticks=[], xlabel="rows" if tips == count else f"the top {tips} branches")
    rows = counted(count, "row")
    ax.set_title(rows if found.labels is None else f"{counted(found.k, 'cluster')} in {rows}")
    return ax


def _tree_of(source: Any) -> _Tree:
    if hasattr(source, "verdict"):
        return _of_result(source)
    if not hasattr(source, "get_params"):
        return _Tree(_checked(source))
    linkage = getattr(source, "linkage_", None)
    if linkage is None:
        if len(getattr(source, "distances_", ())) + 1 != getattr(source, "n_leaves_", 0):
            raise ValueError(
                "a dendrogram needs a fitted AgglomerativeClustering; scikit-learn's also needs "
                "compute_distances=True and its full tree"
            )
        linkage = np.column_stack([source.children_, source.distances_])
    return _Tree(linkage, source.n_clusters_, source.labels_, source.distance_threshold)


def _of_result(result: Any) -> _Tree:
    dataset, fit = result._fitted("a dendrogram")
    if fit.linkage is None:
        raise ValueError(f"a dendrogram needs the tree of method='ward', not {fit.method!r}")
    is_leaf = np.ones(len(fit.labels), bool) if fit.weights is None else fit.weights > 0
    rows = dataset.usable_rows[is_leaf]
    rows = rows if dataset.numbers is None else dataset.numbers[rows]
    return _Tree(fit.linkage, fit.k, fit.labels[is_leaf], None, rows, result.rows)


def _checked(matrix: Any) -> Floats:
    from scipy.cluster.hierarchy import is_valid_linkage

    linkage = np.asarray(matrix, np.float64)
    if not (is_valid_linkage(linkage) and np.isfinite(linkage).all()):
        raise ValueError(
            "a linkage matrix has a row for each merge, with two children, a finite height and "
            f"a count, as SciPy's do; this {linkage.shape} array is none"
        )
    return linkage


def _clusters_of(branches: Branches, tree: _Tree, places: Array) -> dict[int, int]:
    """The cluster of each node under the cut: that of most of its rows."""
    if tree.labels is None:
        return {}
    first_above = 2 * len(places) - tree.k
    pairs, counts = np.unique(places * tree.k + tree.labels, return_counts=True)
    tips, labels = np.divmod(pairs[np.argsort(counts, kind="stable")], tree.k)
    clusters = dict(zip(branches.tips[tips].tolist(), labels.tolist(), strict=True))
    sizes = dict(zip(branches.tips.tolist(), np.bincount(places).tolist(), strict=True))
    for node, pair in zip(branches.nodes.tolist(), branches.children.tolist(), strict=True):
        clusters[node] = clusters[max(pair, key=sizes.__getitem__)]
        sizes[node] = sizes[pair[0]] + sizes[pair[1]]
    return {node: cluster for node, cluster in clusters.items() if node < first_above}


def _draw_branches(ax: Axes, branches: Branches, tree: _Tree, clusters: dict[int, int]) -> None:
    children, parents = branches.children.ravel().tolist(), branches.nodes.repeat(2).tolist()
    colours = [colour_of(clusters[parent]) if parent in clusters else INK for parent in parents]
    width, elbows = 1.5 if len(branches.tips) <= _FEW_TIPS else 1, branches.elbows()
    ax.add_collection(LineCollection(list(elbows), colors=colours, linewidths=width))
    ax.set(xlim=(-0.75, len(branches.tips) - 0.25), ylim=(0, 1.05 * elbows[..., 1].max() or 1))
    if tree.k == 1:
        return
    heights = np.append(0, tree.linkage[:, 2])
    height = heights[-tree.k :][:2].mean() if tree.threshold is None else tree.threshold
    ax.axhline(height, color=INK, linestyle="--", linewidth=1, label=f"cut at {height:.3g}")
    for child, parent in zip(children, parents, strict=True):
        if child in clusters and parent not in clusters:
            place, colour = branches.places[child], colour_of(cluster := clusters[child])
            ax.vlines(place, branches.heights[child], height, colour, linewidth=width)
            if tree.k <= _FEW_TIPS:
                badge = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": colour}
                ax.text(place, height, str(cluster), size=8, ha="center", va="center", bbox=badge)


def _rows_of(branches: Branches, tree: _Tree) -> Array:
    """Each tip's row. It means nothing for a tip of several."""
    return branches.tips if tree.rows is None else tree.rows.take(branches.tips, mode="clip")


def _name_tips(ax: Axes, sizes: Array, rows: Array, names: Sequence[Any] | None) -> None:
    known = None if names is None else list(names)
    texts = [
        f"({size:,})" if size > 1 else str(row if known is None else known[row])
        for size, row in zip(sizes.tolist(), rows.tolist(), strict=True)
    ]
    texts = [drawable(shortened(text, _WIDEST_NAME)) for text in texts]
    points = float(np.clip(60 * ax.bbox.width / ax.figure.dpi / len(texts), 3, 10))
    ax.set_xticks(range(len(texts)), texts, rotation=90, size=points, **LITERAL)
    ax.tick_params("x", length=0)
