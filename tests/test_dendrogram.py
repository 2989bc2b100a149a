"""The dendrogram, as a plot and beside the report's heatmap."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from samples import groups
from scipy.cluster import hierarchy
from sklearn import cluster

import covey
from covey import plot
from covey.drawing.palette import colour_of


def ticks(ax):
    return [text.get_text() for text in ax.get_xticklabels()]


def tip_colours(ax):
    """The colour of the topmost line that starts at each tip."""
    found = {}
    for lines in ax.collections:
        colours = np.broadcast_to(lines.get_colors(), (len(lines.get_segments()), 4))
        for ((place, height), *_), colour in zip(lines.get_segments(), colours, strict=True):
            if height == 0:
                found[place] = to_hex(colour)
    return [found[place] for place in sorted(found)]


@pytest.fixture
def X(rng):
    return groups(rng, [[0, 0], [12, 0], [50, 50]], 1, 10)[0]


@pytest.mark.parametrize("max_leaves", [None, 7])
def test_the_lines_are_scipys(X, max_leaves):
    tree = hierarchy.linkage(X, "average")
    theirs = hierarchy.dendrogram(tree, max_leaves or 30, "lastp", no_plot=True)
    ax = plot.dendrogram(tree, max_leaves=max_leaves)
    assert ticks(ax) == theirs["ivl"]
    corners = {
        (round((x - 5) / 10, 9), y)
        for xs, ys in zip(theirs["icoord"], theirs["dcoord"], strict=True)
        for x, y in zip(xs, ys, strict=True)
    }
    drawn = {(round(x, 9), y) for line in ax.collections[0].get_segments() for x, y in line[:2]}
    assert drawn == corners
    assert not ax.lines


@pytest.mark.parametrize(
    "model",
    [
        covey.AgglomerativeClustering(3),
        covey.AgglomerativeClustering(30, linkage="single"),
        covey.AgglomerativeClustering(None, distance_threshold=20),
        cluster.AgglomerativeClustering(4, compute_distances=True),
    ],
)
def test_colours_and_the_cut_are_the_models(X, model):
    ax = plot.dendrogram(model.fit(X))
    assert tip_colours(ax) == [colour_of(model.labels_[int(row)]) for row in ticks(ax)]
    height, heights = ax.lines[0].get_ydata()[0], hierarchy.linkage(X, model.linkage)[:, 2]
    assert np.count_nonzero(heights > height) + 1 == model.n_clusters_ == len(ax.texts)
    assert height == (model.distance_threshold or height)


def test_a_result_names_the_rows_that_are_its_leaves(X):
    X[4], weights = np.nan, np.where(np.arange(30) == 11, 0, 1)
    result = covey.cluster(pd.DataFrame(X, columns=[*"ab"]), method="ward", k=3, weights=weights)
    ax = plot.dendrogram(result, [f"row {row}" for row in range(30)])
    rows = [int(text.split()[1]) for text in ticks(ax)]
    assert sorted(rows) == [row for row in range(30) if row not in (4, 11)]
    assert tip_colours(ax) == [colour_of(result.labels[row]) for row in rows]


def test_a_long_chain_is_drawn_from_the_top():
    count = 100_000
    steps = np.arange(1, count)
    chain = np.column_stack([np.append(0, count + steps[:-1] - 1), steps, steps, steps + 1])
    ax = plot.dendrogram(chain, k=3)
    assert ticks(ax) == ["(99,961)", *map(str, range(99_961, count))]
    assert len(set(tip_colours(ax))) == 3
    assert len(plot.dendrogram(chain, max_leaves=2000).collections[0].get_segments()) == 2 * 1999


def test_names_stay_text():
    names = pd.Series(["$\\frac{$", "a\x01", "b" * 99], index=[7, 8, 9])
    ax = plot.dendrogram(hierarchy.linkage([[0], [0], [0]]), names)
    ax.figure.savefig(io.BytesIO())
    assert sorted(ticks(ax)) == ["$\\frac{$", "a\ufffd", "b" * 27 + "..."]


def test_what_is_no_tree_is_named(X):
    tree = hierarchy.linkage(X)
    for given, options, message in [
        (X, {}, "a linkage matrix has"),
        (covey.AgglomerativeClustering(), {}, "needs a fitted"),
        (cluster.AgglomerativeClustering().fit(X), {}, "compute_distances=True"),
        (covey.cluster(X, method="kmeans", k=2), {}, "method='ward', not 'kmeans'"),
        (tree, {"names": ["a"]}, "1 names for 30 rows"),
        (tree, {"k": 31}, "k must be from 1 to the 30 rows"),
        (tree, {"max_leaves": 1}, "at least 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot.dendrogram(given, **options)


@pytest.mark.parametrize("method", ["ward", "kmeans"])
def test_the_heatmap_has_similar_clusters_together(rng, tmp_path, browse, method):
    centres = np.repeat([[0, 0], [100, 100], [15, 0], [100, 130]], [50, 40, 30, 20], axis=0)
    result = covey.cluster(pd.DataFrame(rng.normal(centres), columns=[*"ab"]), method=method, k=4)
    result.report(tmp_path / "r.html")
    page = browse(tmp_path / "r.html")
    assert page.locator("#profiles tbody th").all_inner_texts() == list("0213")
    assert page.locator("#profiles .branch:visible").count() == 4
    if method == "ward":
        path = page.get_attribute(".branch path", "d").removesuffix("h.1").replace("M", " ")
        drawn = {1 - float(point.split(",")[0]) for point in path.split()}
        own = np.append(0, result.linkage[-3:, 2])
        np.testing.assert_allclose(sorted(drawn), own / own[-1], atol=1e-3)
    page.click("#profiles button:has-text('b')")
    assert page.locator("#profiles .branch:visible").count() == 0
