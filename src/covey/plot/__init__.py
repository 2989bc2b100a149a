"""Plain matplotlib drawings. Each takes an optional `ax` and returns it."""

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

from covey._types import Array, Floats

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
_MARKERS = "os^Dv"


def points(xy: Floats, labels: Array, centres: Floats, ax: Axes | None = None) -> Axes:
    """Points in two columns, coloured by cluster, with a cross at each centre."""
    ax = ax or pyplot.gca()
    for cluster in np.unique(labels):
        turn, colour = divmod(int(cluster), len(_COLOURS))
        ax.scatter(
            xy[labels == cluster, 0],
            xy[labels == cluster, 1],
            s=16,
            color=_COLOURS[colour],
            marker=_MARKERS[turn % len(_MARKERS)],
            label=f"cluster {cluster}",
        )
    ax.scatter(
        centres[:, 0],
        centres[:, 1],
        s=110,
        color="black",
        edgecolor="white",
        marker="X",
        label="centres",
    )
    ax.legend()
    return ax
