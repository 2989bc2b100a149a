"""Gaussian mixtures. A model is any fitted `GaussianMixture`, covey's or scikit-learn's."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from covey._types import Array, Floats
from covey.drawing.flat import FlatView
from covey.drawing.palette import colour_of
from covey.plot.points import Scene
from covey.plot.style import INK, LEGEND_CLUSTERS, side_legend, styled
from covey.rows.checks import as_rows

_GRID = 121  # so that the surface has whole facets


def bell_curves(model: Any, X: ArrayLike, name: str = "value", ax: Axes | None = None) -> Axes:
    """For one column: each component's weighted bell, and their sum, over a histogram."""
    values = as_rows(X)
    if values.shape[1] != 1 or model.means_.shape[1] != 1:
        raise ValueError("bell curves are for one column; for more, see ellipses and density")
    ax = styled(ax, name, "density")
    draw_bells(ax, values, model.weights_, model.means_, _covariances(model))
    ax.set_title("The mixture over the rows")
    side_legend(ax)
    return ax


def ellipses(
    model: Any, X: ArrayLike, names: list[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Rows by their likeliest component, with ellipses at one and two standard deviations."""
    scene = Scene.of(X, names)
    ax = scene.axes(ax, "Components, at 1 and 2 deviations")
    scene.scatter_clusters(ax, model.predict(_like(X, scene)))
    draw_ellipses(ax, scene.view, model.means_, _covariances(model))
    if len(model.means_) <= LEGEND_CLUSTERS:
        side_legend(ax, title="component")
    return ax


def memberships(
    model: Any, X: ArrayLike, names: list[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Each row in a blend of the components' colours, by its probabilities."""
    scene = Scene.of(X, names)
    ax = scene.axes(ax, "Soft membership")
    scene.scatter_blended(ax, model.predict_proba(_like(X, scene)))
    if len(model.means_) <= LEGEND_CLUSTERS:
        for component in range(len(model.means_)):
            ax.scatter([], [], color=colour_of(component), label=component)
        side_legend(ax, title="surely")
    return ax


def density(
    model: Any, X: ArrayLike, names: list[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Contours of the mixture's density, around the rows."""
    scene = Scene.of(X, names, most=1000)  # more would hide the contours
    x, y, heights = _landscape(model, scene)
    ax = scene.axes(ax, "The mixture's density")
    levels = np.maximum(MaxNLocator(8).tick_values(0, heights.max()), heights.max() / 100)
    contours = ax.contourf(x, y, heights, levels, cmap="Blues")
    scene.scatter(ax, color=INK, alpha=0.4, s=3)
    ax.figure.colorbar(contours, ax=ax, label="density", ticks=levels[1:])
    return ax


def surface(
    model: Any, X: ArrayLike, names: list[str] | None = None, ax: Axes | None = None
) -> Axes:
    """The mixture's density as a landscape. Flat axes are covered by 3-D ones."""
    scene = Scene.of(X, names)
    landscape, flat = _landscape(model, scene), styled(ax, "", "")
    deep: Any = flat
    if flat.name != "3d":
        deep = flat.figure.add_subplot(flat.get_subplotspec(), projection="3d")
        flat.set_axis_off()
    deep.plot_surface(*landscape, cmap="viridis", linewidth=0, rcount=60, ccount=60)
    deep.set(title="The density as a surface", zticks=[])
    deep.locator_params(nbins=3)
    deep.set_box_aspect(None, zoom=0.88)
    return styled(deep, scene.view.x_name, scene.view.y_name)


def draw_bells(
    ax: Axes, values: Array, weights: Floats, means: Floats, covariances: Floats
) -> None:
    # A few far rows would squeeze all the rest into one bar.
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    reach = 2 * (float(high) - float(low)) or np.inf
    near = values[(values >= low - reach) & (values <= high + reach)]
    heights, edges = np.histogram(near, min(int(len(near) ** 0.5) + 5, 80), density=True)
    label = f"rows, {len(values) - len(near):,} out of view" if len(near) < len(values) else "rows"
    ax.stairs(heights * len(near) / len(values), edges, fill=True, color="#d9dee3", label=label)
    means, deviations = means.reshape(-1, 1), np.sqrt(covariances).reshape(-1, 1)
    close = (means + deviations * np.linspace(-3, 3, 31)).clip(edges[0], edges[-1])
    x = np.sort(np.append(np.linspace(edges[0], edges[-1], 300), close))
    peaks = weights[:, None] / deviations / np.sqrt(2 * np.pi)
    bells = peaks * np.exp(-np.square((x - means) / deviations) / 2)
    for component, bell in enumerate(bells):
        label = f"{component}: {weights[component]:.0%}" if len(bells) <= LEGEND_CLUSTERS else ""
        ax.plot(x, bell, color=colour_of(component), linewidth=2, label=label)
    ax.plot(x, bells.sum(axis=0), "--", color=INK, linewidth=1, label="sum")


def draw_ellipses(ax: Axes, view: FlatView, means: Floats, covariances: Floats) -> None:
    places, spreads = _flattened(view, means, covariances)
    for component, (place, spread) in enumerate(zip(places, spreads, strict=True)):
        variances, axes = np.linalg.eigh(spread)
        angle = np.degrees(np.arctan2(axes[1, 1], axes[0, 1]))
        for deviations in (1, 2):
            height, width = 2 * deviations * np.sqrt(variances.clip(0))
            outline = Ellipse(tuple(place), width, height, angle=angle, fill=False, zorder=2)
            outline.set(color=colour_of(component), linewidth=1.5)
            if deviations == 1:
                outline.set_path_effects([withStroke(linewidth=3, foreground=INK)])
            ax.add_patch(outline)
    ax.autoscale_view()


def _flattened(view: FlatView, means: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """The means and covariances of the mixture's marginal along the view's two axes."""
    if means.shape[1] < 2:
        raise ValueError("this drawing needs two columns or more; for one, see bell_curves")
    axes = view.projection.axes if view.projection else np.eye(2)
    return view.transform(means), axes @ covariances @ axes.T


def _landscape(model: Any, scene: Scene) -> tuple[Floats, Floats, Floats]:
    points = scene.view.points
    ends = points.min(axis=0) - (pad := np.ptp(points, axis=0) / 12), points.max(axis=0) + pad
    x, y = np.meshgrid(*np.linspace(*ends, _GRID).T)
    heights = np.zeros_like(x)
    flat = _flattened(scene.view, model.means_, _covariances(model))
    for weight, mean, spread in zip(model.weights_, *flat, strict=True):
        factor = np.linalg.cholesky(spread)
        offsets = (np.dstack([x, y]) - mean) @ np.linalg.inv(factor).T
        peak = weight / (2 * np.pi * factor.diagonal().prod())
        heights += peak * np.exp(-np.square(offsets).sum(axis=2) / 2)
    return x, y, heights


def _covariances(model: Any) -> Floats:
    """One full matrix for each component."""
    (k, columns), given = model.means_.shape, model.covariances_
    if model.covariance_type in ("diag", "spherical"):
        return given.reshape(k, -1, 1) * np.eye(columns)
    return np.broadcast_to(given, (k, columns, columns))


def _like(X: Any, scene: Scene) -> Any:
    """The drawn rows, still a data frame if the model expects its names."""
    if hasattr(X, "columns"):
        return getattr(X, "iloc", X)[scene.drawn]
    return scene.values
