"""The one style of all drawings."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from covey._types import Array, Floats
from covey.drawing.palette import COLOURS

INK = "#1d2329"
LEGEND_CLUSTERS = 12
_WIDEST_NAME = 70
# No font has these, and XML forbids most of them. A line break is drawn as one.
_UNDRAWABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a user's text is no formula


def styled(ax: Axes | None, x_name: str, y_name: str) -> Axes:
    """The axes to draw on. Their names may be a user's."""
    ax = ax or panels(1, size=(6.4, 4.8))[0]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel(drawable(shortened(x_name)), **LITERAL)
    ax.set_ylabel(drawable(shortened(y_name)), **LITERAL)
    return ax


def drawable(text: object) -> str:
    """A user's text, with a stand-in for each character that would spoil a figure's file."""
    return _UNDRAWABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", str(text))


def panels(count: int, across: int = 3, size: tuple[float, float] = (4, 3.4)) -> list[Axes]:
    """The axes of a new figure, in reading order. `size` is that of one, in inches."""
    from matplotlib import pyplot

    across = min(across, count)
    down = -(-count // across)
    figure = pyplot.figure(figsize=(size[0] * across, size[1] * down), layout="constrained")
    return [figure.add_subplot(down, across, place + 1) for place in range(count)]


def side_legend(ax: Axes, **options: Any) -> None:
    """Beside the axes, where it hides nothing. Keys are of one size, however small the points."""
    legend = ax.legend(
        loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handletextpad=0.3, **options
    )
    for handle in legend.legend_handles:
        if handle and hasattr(handle, "set_sizes"):
            handle.set_sizes([36])


def colours_of(clusters: Array | Sequence[int]) -> Floats:
    return to_rgba_array(COLOURS)[np.asarray(clusters) % len(COLOURS), :3]


def shortened(name: str, most: int = _WIDEST_NAME) -> str:
    name = " ".join(name.split())
    return name if len(name) <= most else name[: most - 3] + "..."
