"""The one style of all drawings."""

from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8ab00")
MARKERS = "os^Dv"
NOISE_COLOUR = "#8c8c8c"


def styled(ax: Axes | None, x_name: str, y_name: str) -> Axes:
    """The axes to draw on. Their names may be a user's, so they are never read as formulas."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel(x_name, parse_math=False)
    ax.set_ylabel(y_name, parse_math=False)
    return ax
