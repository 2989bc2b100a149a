"""Rows as points."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from covey._types import Array, Floats
from covey.grouping import Reduction
from covey.plot.style import COLOURS, MARKERS, NOISE_COLOUR, styled

MOST_POINTS = 20_000
_LEGEND_CLUSTERS = 12


def clusters(
    X: ArrayLike, labels: ArrayLike, names: list[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Rows coloured by cluster, with noise as grey crosses. Of many rows, a sample is drawn.

    Over two columns, the view is along the first two principal components.
    """
    values, labels = np.asarray(X), np.asarray(labels)
    rng, count = np.random.default_rng(0), len(values)
    drawn = rng.choice(count, MOST_POINTS, replace=False) if count > MOST_POINTS else slice(None)
    values, labels = values[drawn].reshape(len(labels[drawn]), -1), labels[drawn]
    xy, x_name, y_name = _flat_view(values, names, rng)
    ax = styled(ax, x_name + f" ({len(xy):,} of {count:,} rows drawn)" * (count > len(xy)), y_name)
    size = float(np.clip(12_000 / len(xy), 2, 22))

    # Colours and markers come round again, so clusters that look alike are drawn together.
    looks = np.where(labels < 0, -1, labels % (len(COLOURS) * len(MARKERS)))
    for look in np.unique(looks).tolist():
        x, y = xy[looks == look].T
        if look < 0:
            ax.scatter(x, y, s=size, color=NOISE_COLOUR, marker="x", linewidths=0.8, label="noise")
        else:
            turn, colour = divmod(look, len(COLOURS))
            ax.scatter(
                x,
                y,
                s=size,
                color=COLOURS[colour],
                marker=MARKERS[turn],
                linewidths=0,
                label=str(look),
            )
    if values.shape[1] == 1:
        ax.set_yticks([])
    if labels.max() < _LEGEND_CLUSTERS:
        ax.legend(
            title="cluster",
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
            markerscale=(30 / size) ** 0.5,
        )
    return ax


def _flat_view(
    values: Array, names: list[str] | None, rng: np.random.Generator
) -> tuple[Floats, str, str]:
    names = names or [f"column {place + 1}" for place in range(min(values.shape[1], 2))]
    if values.shape[1] == 1:
        return np.column_stack([values, rng.random(len(values))]), names[0], "spread at random"
    if values.shape[1] == 2 or len(values) < 2:
        return values[:, :2], names[0], names[1]
    reduction = Reduction.of(values, 2)
    variances = (reduction.scores / (np.abs(reduction.scores).max() or 1)).var(axis=0)
    first, second = reduction.variance_kept * variances / (variances.sum() or 1)
    return (
        reduction.scores,
        f"component 1: {first:.0%} of the variance",
        f"component 2: {second:.0%}",
    )
