"""Animations of real fits, with the objective alongside."""

import io
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from PIL import Image

from covey._cached import cached_property
from covey._types import StrPath
from covey.drawing.inline import data_address
from covey.drawing.palette import COLOURS
from covey.model.predictors import Centres
from covey.outputs.files import checked_output, replacing
from covey.plot.files import rendered
from covey.plot.mixtures import draw_bells, draw_ellipses
from covey.plot.points import Scene
from covey.plot.regions import draw_centres, draw_regions
from covey.plot.steps import MixtureStep, Step, kmeans_steps, mixture_steps
from covey.plot.style import INK, styled
from covey.rows.checks import as_rows

_MOST_POINTS, _MOST_STEPS, _FIRST_STEPS = 3000, 14, 7
_FRAME_MILLISECONDS, _LAST_MILLISECONDS = 600, 2500


class Animation:
    """A fit as a GIF, which a notebook plays: two frames an iteration, skipping later ones."""

    def __init__(self, X: ArrayLike, steps: list[Step], names: list[str] | None = None) -> None:
        self.steps = steps
        self._scene = Scene.of(X, names, most=_MOST_POINTS)

    def save(self, path: StrPath) -> None:
        with replacing(checked_output(path, kind="animation")) as file:
            file.write(self.gif)

    @cached_property
    def gif(self) -> bytes:
        pictures, stream = [], io.BytesIO()
        for figure in self.frames():
            pixels, size = rendered(figure, "rgba", figure.dpi), figure.canvas.get_width_height()
            pictures.append(Image.frombytes("RGBA", size, pixels).convert("RGB"))
        times = [_FRAME_MILLISECONDS] * (len(pictures) - 1) + [_LAST_MILLISECONDS]
        first, *rest = (p.quantize(128, Image.Quantize.MAXCOVERAGE) for p in pictures)
        first.save(stream, "GIF", save_all=True, append_images=rest, duration=times, loop=0)
        return stream.getvalue()

    def frames(self) -> Iterator[Figure]:
        last = len(self.steps) - 1
        later = np.geomspace(_FIRST_STEPS, max(last, _FIRST_STEPS), _MOST_STEPS - _FIRST_STEPS)
        shown = sorted({*range(_FIRST_STEPS), *later.round().astype(int).tolist()})
        for number in (number for number in shown if number < last):
            yield self._frame(number, number)
            yield self._frame(number, number + 1)
        yield self._frame(last, last)

    def _frame(self, assigned: int, updated: int) -> Figure:
        """The rows as step `assigned` divides them, under the model of step `updated`."""
        figure, steps = Figure((9, 4), dpi=90), self.steps
        figure.subplots_adjust(0.08, 0.14, 0.98, 0.91, wspace=0.3)
        left, right = figure.subplots(1, 2, width_ratios=[3, 2])
        old, new = steps[assigned], steps[updated]
        if isinstance(old, MixtureStep) and isinstance(new, MixtureStep):
            self._draw_mixture(left, old, new)
            name = "log-likelihood per row"
            half = "E step: share out the rows" if old is new else "M step: refit the components"
        else:
            self._draw_kmeans(left, old, new)
            name, half = "inertia", "assign the rows" if old is new else "update the centres"
        title = f"Iteration {assigned + 1}, {half}"
        left.set_title(f"Done after {assigned} iterations" if old is steps[-1] else title)

        objectives = [step.objective for step in steps]
        styled(right, "iteration", name).plot(objectives, color="#d9dee3")
        right.plot(objectives[: updated + 1], ".-", color=COLOURS[0])
        right.set_title(f"{name.capitalize()}: {new.objective:,.5g}")
        right.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        return figure

    def _draw_kmeans(self, ax: Axes, old: Step, new: Step) -> None:
        scene = self._scene
        scene.scatter_clusters(scene.axes(ax, ""), Centres(old.centres).predict(scene.values)[0])
        before, after = (scene.view.transform(step.centres) for step in (old, new))
        ax.plot(*np.stack([before.T, after.T], axis=1), color=INK, linewidth=1)
        draw_centres(ax, after)
        if scene.values.shape[1] == 2:
            draw_regions(ax, old.centres)
        self._hold_still(ax)

    def _draw_mixture(self, ax: Axes, old: MixtureStep, new: MixtureStep) -> None:
        scene = self._scene
        responsibilities = old.mixture.responsibilities(scene.values)
        scene.axes(ax, "")
        if scene.values.shape[1] > 1:
            scene.scatter_blended(ax, responsibilities)
            draw_ellipses(ax, scene.view, new.centres, new.covariances)
            return self._hold_still(ax)
        draw_bells(ax, scene.values, new.weights, new.centres, new.covariances)
        top = 1.3 * ax.patches[0].get_path().get_extents().ymax
        under_the_axis = replace(scene.view, points=scene.view.points * [1, -top / 10])
        replace(scene, view=under_the_axis).scatter_blended(ax, responsibilities)
        ax.set(ylim=(-top / 8, top), ylabel="density")

    def _hold_still(self, ax: Axes) -> None:
        view = self._scene.view
        ends = np.vstack([view.points, view.transform(self.steps[0].centres)])
        ax.dataLim.set_points(np.array([ends.min(axis=0), ends.max(axis=0)]))
        ax.autoscale_view()

    def _repr_html_(self) -> str:
        address = data_address("gif", self.gif)
        return f'<img src="{address}" alt="The steps of the fit, with its objective">'


def animate_kmeans(
    X: ArrayLike,
    k: int,
    *,
    init: str | ArrayLike = "random",
    refine: bool = False,
    seed: int = 0,
    names: list[str] | None = None,
) -> Animation:
    """Animate k-means, by default the textbook's. `init` and `refine` are those of `KMeans`."""
    return Animation(X, kmeans_steps(as_rows(X), k, seed, init, refine), names)


def animate_mixture(
    X: ArrayLike,
    k: int,
    *,
    init: str | ArrayLike = "random_from_data",
    seed: int = 0,
    names: list[str] | None = None,
) -> Animation:
    """Animate EM for a mixture with full covariances. `init` is a kind of start, or means."""
    return Animation(X, mixture_steps(as_rows(X), k, seed, init), names)
