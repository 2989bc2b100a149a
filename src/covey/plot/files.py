"""Writes figures to files."""

import io
import warnings

from matplotlib.figure import Figure

from covey._types import StrPath
from covey.outputs.files import checked_output, replacing


def save(figure: Figure, path: StrPath) -> None:
    """Write a figure as PNG, SVG or PDF, whole or not at all."""
    path = checked_output(path, kind="figure")
    drawing = rendered(figure, path.suffix[1:].lower(), dpi=110)
    with replacing(path) as file:
        file.write(drawing)


def rendered(figure: Figure, file_format: str, dpi: float) -> bytes:
    with warnings.catch_warnings():
        # The empty box shows well enough that the font lacks a script.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(stream := io.BytesIO(), format=file_format, dpi=dpi)
    return stream.getvalue()
