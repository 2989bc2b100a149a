"""Writes figures to files."""

import warnings
from pathlib import Path

from matplotlib.figure import Figure

from covey.files import replacing

_SUFFIXES = (".png", ".svg", ".pdf")


def check_figure_name(path: Path | None) -> None:
    if path and path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"cannot write {path}: its name must end in {', '.join(_SUFFIXES)}")


def save_figure(figure: Figure, path: Path) -> None:
    with replacing(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the empty box shows it well enough
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=110)
