"""What the plots and animations draw."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.path import Path as Outline
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.mixture import GaussianMixture as TheirMixture

import covey
from covey import datasets, plot
from covey.options import FitParams
from covey.plot.steps import steps_to

X, TRUTH = datasets.blobs(300, 3)


@pytest.fixture
def ax():
    figure = Figure(layout="constrained")
    yield figure.add_subplot()
    figure.savefig(io.BytesIO())


def drawn(ax):
    return {c.get_label(): np.asarray(c.get_offsets()) for c in ax.collections}


def test_clusters_set_noise_apart(ax):
    labels = np.where(np.arange(300) < 7, -1, TRUTH)
    assert plot.clusters(pd.DataFrame(X, columns=["$a_{$", "b"]), labels, ax=ax) is ax
    np.testing.assert_array_equal(drawn(ax)["noise"], X[:7])
    np.testing.assert_array_equal(drawn(ax)["2"], X[200:])
    assert ax.get_xlabel() == "$a_{$"


def test_many_wide_rows_are_sampled_on_principal_axes(ax, rng):
    labels = np.append(np.zeros(199_997, int), [1, 1, 1])
    plot.clusters(rng.normal(0, [3, 1, 0.01], (200_000, 3)), labels, ax=ax)
    assert ax.get_xlabel().startswith("component 1: 90% of the variance\n(20,00")
    assert len(drawn(ax)["1"]) == 3


@settings(max_examples=20)
@given(st.lists(st.tuples(*[st.integers(-3, 12)] * 2), min_size=1, max_size=7, unique=True))
def test_each_row_lies_in_its_centres_region(centres):
    ax = plot.voronoi(centres, X, new=X[:2], ax=Figure().add_subplot())
    nearest = np.square(X[:, None] - centres).sum(axis=2).argmin(axis=1)
    for centre, region in enumerate(ax.collections[-1].get_paths()):
        np.testing.assert_array_equal(
            Outline(region.vertices).contains_points(X), nearest == centre
        )
    np.testing.assert_array_equal(drawn(ax)["centre"], centres)
    np.testing.assert_array_equal(drawn(ax)["new"], X[:2])


def test_bells_add_up_to_the_density(ax):
    model = covey.GaussianMixture(2, random_state=0).fit(X[:, :1])
    *bells, total = plot.bell_curves(model, X[:, 0], ax=ax).lines
    x, y = total.get_data()
    np.testing.assert_allclose(y, np.exp(model.score_samples(x[:, None])))
    assert len(bells) == 2


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("library", [covey.GaussianMixture, TheirMixture])
def test_ellipses_are_contours_of_their_components(ax, kind, library):
    rows = datasets.ellipses()[0] * [1, 2]
    model = library(1, covariance_type=kind).fit(rows)
    peak = model.score_samples(model.means_)[0]
    for deviations, patch in enumerate(plot.ellipses(model, rows, ax=ax).patches, 1):
        edge = patch.get_patch_transform().transform([[1, 0], [0, 1], [0.6, -0.8]])
        np.testing.assert_allclose(peak - model.score_samples(edge), deviations**2 / 2)
    assert deviations == 2


def test_memberships_blend_and_contours_peak(ax):
    model = covey.GaussianMixture(3, random_state=0).fit(X)
    between = np.linspace(*model.means_[:2], 400)
    colours = plot.memberships(model, between, ax=ax).collections[0].get_facecolors()
    assert len(np.unique(colours.round(2), axis=0)) > 10
    contours = plot.density(model, X, ax=Figure().add_subplot()).collections[0]
    assert contours.zmax == pytest.approx(np.exp(model.score_samples(model.means_)).max(), rel=0.02)
    deep = plot.surface(model, X, ax=Figure().add_subplot())
    assert deep.zz_dataLim.intervalx[1] == pytest.approx(contours.zmax)


def test_core_border_and_noise(ax):
    rows = np.column_stack([[0, 1, 2, 3, 9], np.zeros(5)])
    found = drawn(plot.core_points(covey.DBSCAN(1, min_samples=3).fit(rows), rows, ax=ax))
    assert {n: xy[:, 0].tolist() for n, xy in found.items()} == {
        "core": [1, 2],
        "border": [0, 3],
        "noise": [9],
    }


def test_pca_drawings(ax):
    digits = load_digits().data
    pca = covey.PCA(64).fit(digits)
    assert plot.explained_variance(pca, ax).lines[0].get_ydata()[-1] == pytest.approx(1)
    sheet = plot.reconstructions(pca, digits, [64, 0], Figure().add_subplot()).images[0].get_array()
    original, whole, mean = (sheet[top : top + 8, :8, 0] for top in (0, 9, 18))
    np.testing.assert_allclose([original, whole], [digits[0].reshape(8, 8) / 16] * 2, atol=1e-9)
    np.testing.assert_allclose(mean.ravel(), digits.mean(axis=0) / 16)


def test_a_segmentation_shows_its_palette(ax):
    result = covey.segment(datasets.colour_regions(40)[0], 4)
    np.testing.assert_array_equal(result.plot(ax).images[0].get_array(), result.image)
    assert [bar.get_width() for bar in ax.patches] == [10] * 4


def test_kmeans_is_animated_step_by_step():
    animation = plot.animate_kmeans(X, 3, init=X[:3])
    fit = covey.KMeans(3, init=X[:3]).fit(X)
    np.testing.assert_allclose([step.objective for step in animation.steps[1:]], fit.history_)
    assign, update = (figure.axes[0] for figure, _ in zip(animation.frames(), "ab", strict=False))
    assert (assign.get_title(), update.get_title()[13:]) == (
        "Iteration 1, assign the rows",
        "update the centres",
    )
    np.testing.assert_array_equal(drawn(assign)["0"], drawn(update)["0"])
    np.testing.assert_allclose(drawn(update)["centre"][0], drawn(update)["0"].mean(axis=0))


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_em_is_animated(columns, rng):
    rows = np.column_stack([X, rng.normal(size=300)])[:, :columns]
    animation = plot.animate_mixture(rows, 2, seed=1)
    assert np.diff([step.objective for step in animation.steps]).min() >= 0
    titles = [figure.axes[0].get_title() for figure in animation.frames()]
    assert ("E step" in titles[0], "M step" in titles[1], titles[-1][:4]) == (True, True, "Done")


@pytest.mark.parametrize("method", ["kmeans", "gmm"])
def test_the_command_draws_its_own_fit(command, method):
    pd.DataFrame(X[50:], columns=["$\\frac$", "y"]).to_csv("t.csv", index=False)
    options = "-k", 3, "--method", method, "--scale", "none"
    found = command.json("cluster", "t.csv", *options, "--plot", "a.svg", "--animate", "a.gif")
    steps = steps_to(X[50:], FitParams(method=method, k=3))
    np.testing.assert_allclose(steps[-1].centres, found["centers"], atol=1e-3)
    with Image.open("a.gif") as gif:
        assert gif.n_frames == 2 * len(steps) - 1
    assert "--method kmeans" in command.error("cluster", "t.csv", "--animate", "a.gif")
    assert ".gif" in command.error("cluster", "t.csv", *options, "--animate", "a.mp4")


def test_a_far_row_does_not_flatten_the_bell_curves(rng):
    X = np.append(rng.normal(size=400), 1e6)[:, None]
    ax = plot.bell_curves(covey.GaussianMixture(2, random_state=0).fit(X), X)
    assert ax.get_xlim()[1] < 10
    assert "rows, 1 out of view" in ax.get_legend_handles_labels()[1]
