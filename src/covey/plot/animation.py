"""Animations of real fits, with the objective alongside."""

import io
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from PIL import Image

from covey._cached import cached_property
from covey._types import Floats
from covey.drawing.inline import data_address
from covey.drawing.palette import COLOURS
from covey.model.predictors import Centres
from covey.outputs.files import checked_output, replacing
from covey.plot.files import rendered
from covey.plot.mixtures import draw_bells, draw_ellipses
from covey.plot.points import Scene
from covey.plot.regions import draw_centres, draw_regions
from covey.plot.steps import Step, kmeans_steps, mixture_steps
from covey.plot.style import INK, styled
from covey.rows.checks import as_rows

_MOST_POINTS, _MOST_STEPS, _FIRST_STEPS = 3000, 14, 7
_FRAME_MILLISECONDS, _LAST_MILLISECONDS = 600, 2500


class Animation:
    """Two frames an iteration; of a long fit, later ones are skipped. A notebook plays it."""

    def __init__(self, X: ArrayLike, steps: list[Step], names: list[str] | None = None) -> None:
        self.steps = steps
        self._scene = Scene.of(X, names, most=_MOST_POINTS)

    def save(self, path: str | PathLike[str]) -> None:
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

    def _frame(self, shared: int, placed: int) -> Figure:
        """The rows as step `shared` divides them, under the model of step `placed`."""
        figure, steps = Figure((9, 4), dpi=90), self.steps
        figure.subplots_adjust(0.08, 0.14, 0.98, 0.91, wspace=0.3)
        left, right = figure.subplots(1, 2, width_ratios=[3, 2])
        is_mixture = steps[0].mixture is not None
        halves = ("E step: share out the rows", "M step: refit the components")
        halves = halves if is_mixture else ("assign the rows", "update the centres")
        title = f"Iteration {shared + 1}, {halves[placed - shared]}"
        title = f"Done after {shared} iterations" if shared == len(steps) - 1 else title
        (self._draw_mixture if is_mixture else self._draw_kmeans)(
            left, steps[shared], steps[placed]
        )
        left.set_title(title)

        name = "log-likelihood per row" if is_mixture else "inertia"
        objectives = [step.objective for step in steps]
        styled(right, "iteration", name).plot(objectives, color="#d9dee3")
        right.plot(objectives[: placed + 1], ".-", color=COLOURS[0])
        right.set_title(f"{name.capitalize()}: {objectives[placed]:,.5g}")
        right.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        return figure

    def _draw_kmeans(self, ax: Axes, shared: Step, placed: Step) -> None:
        scene = self._scene
        scene.scatter_clusters(scene.axes(ax, ""), Centres(shared.centres).predict(scene.values)[0])
        before, after = (scene.view.placed(step.centres) for step in (shared, placed))
        ax.plot(*np.stack([before.T, after.T], axis=1), color=INK, linewidth=1)
        draw_centres(ax, after)
        if scene.values.shape[1] == 2:
            draw_regions(ax, shared.centres)
        self._hold_still(ax)

    def _draw_mixture(self, ax: Axes, shared: Step, placed: Step) -> None:
        scene, mixture, weights, spreads = (
            self._scene,
            shared.mixture,
            placed.weights,
            placed.covariances,
        )
        assert mixture is not None
        assert weights is not None
        assert spreads is not None
        shares = mixture.responsibilities(scene.values)
        scene.axes(ax, "")
        if scene.values.shape[1] > 1:
            scene.scatter_shares(ax, shares)
            draw_ellipses(ax, scene.view, placed.centres, spreads)
            return self._hold_still(ax)
        draw_bells(ax, scene.values, weights, placed.centres, spreads)
        top = 1.3 * ax.patches[0].get_path().get_extents().ymax
        under_the_axis = replace(scene.view, points=scene.view.points * [1, -top / 10])
        replace(scene, view=under_the_axis).scatter_shares(ax, shares)
        ax.set(ylim=(-top / 8, top), ylabel="density")

    def _hold_still(self, ax: Axes) -> None:
        view = self._scene.view
        ends = np.vstack([view.points, view.placed(self.steps[0].centres)])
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
    """Assign and update. The defaults give textbook k-means; `init` and `refine` are KMeans'."""
    return Animation(X, kmeans_steps(as_rows(X), k, seed, _start(init), refine), names)


def animate_mixture(
    X: ArrayLike,
    k: int,
    *,
    init: str | ArrayLike = "random_from_data",
    seed: int = 0,
    names: list[str] | None = None,
) -> Animation:
    """The E and M steps of a mixture with full covariances. `init` is a kind of start, or means."""
    return Animation(X, mixture_steps(as_rows(X), k, seed, _start(init)), names)


def _start(init: str | ArrayLike) -> str | Floats:
    return init if isinstance(init, str) else np.array(init, np.float64)
