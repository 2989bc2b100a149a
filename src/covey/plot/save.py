"""Writes figures to files."""

import io
import warnings
from pathlib import Path

from matplotlib.figure import Figure

from covey.outputs.files import replacing

_SUFFIXES = (".png", ".svg", ".pdf")


def check_figure_name(path: Path | None) -> None:
    if path and path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"cannot write {path}: its name must end in {', '.join(_SUFFIXES)}")


def save_figure(figure: Figure, path: Path) -> None:
    drawing = rendered(figure, path.suffix[1:].lower(), dpi=110)
    with replacing(path) as file:
        file.write(drawing)


def rendered(figure: Figure, file_format: str, dpi: float) -> bytes:
    with warnings.catch_warnings():
        # The empty box shows well enough that the font lacks a script.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(stream := io.BytesIO(), format=file_format, dpi=dpi)
    return stream.getvalue()
