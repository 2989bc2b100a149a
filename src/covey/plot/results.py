"""The drawing and the animation of a `Clustering`."""

from matplotlib.axes import Axes

from covey._types import Floats
from covey.inputs.dataset import Dataset
from covey.model.fit import Fit
from covey.outputs.pictures import pixel_range
from covey.plot.animation import Animation
from covey.plot.pictures import images
from covey.plot.points import clusters
from covey.plot.steps import steps_to

_SCALED = ("standard", "log", "one_unit", "share", "steps", "cycle")


def draw_result(dataset: Dataset, fit: Fit, centres: Floats, title: str, ax: Axes | None) -> Axes:
    if dataset.images is not None:
        sizes = [f"{cluster}: {size:,}" for cluster, size in enumerate(fit.sizes)]
        ax = images(centres, sizes, ax, levels=pixel_range(dataset.images))
        ax.set_title("Each cluster's average image and size")
        return ax
    points, names = dataset.preprocessor.for_map(fit.values)
    ax = clusters(points, fit.labels, names, ax)
    ax.set_title(title, fontsize="medium")
    return ax


def animate_result(dataset: Dataset, fit: Fit) -> Animation:
    values, names = fit.values, dataset.preprocessor.names
    if any(column.use in _SCALED for column in dataset.columns):
        names = [f"{name}, scaled" for name in names]
    if len(names) < values.shape[1] == 2:  # one column that wraps round
        names = names * 2
    if fit.params.pca:
        values, names = fit.model.projections[0].transform(values), ["component 1", "component 2"]
    return Animation(values, steps_to(values, fit.params), names)
