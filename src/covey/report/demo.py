"""Runs the notebooks of the tour, and gathers their text, figures and output in one page."""

import ast
import io
import re
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from matplotlib import pyplot

from covey._progress import Progress, no_progress
from covey._types import StrPath
from covey.drawing.inline import data_address
from covey.outputs.files import checked_output, replacing
from covey.report.render import render

_NOTEBOOKS = Path(__file__).parents[1] / "examples"
_CODE = re.compile(r"^```python\n(.*?)^```\n", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Cell:
    """Some prose as HTML, the code under it, and what that printed and drew."""

    prose: str
    code: str = ""
    printed: str = ""
    pictures: list[str] = field(default_factory=list)


def write_demo(
    path: StrPath, *, mnist: StrPath | None = None, seed: int = 0, progress: Progress = no_progress
) -> dict[str, str]:
    """Run the tour into one HTML page. Returns each chapter's title, and what it printed."""
    path, parameters = checked_output(path, kind="page"), {"seed": seed, "mnist": mnist}
    pyplot.switch_backend("agg")
    pyplot.close("all")
    notebooks, chapters = sorted(_NOTEBOOKS.glob("[0-9]*.md")), {}
    for done, notebook in enumerate(notebooks):
        progress("Running the tour", done, len(notebooks))
        title, text = notebook.read_text("utf-8").split("\n# ", 1)[1].split("\n", 1)
        chapters[title] = run_notebook(text, parameters)
    with replacing(path) as file:
        file.write(render("demo.html", chapters=chapters).encode())
    return {title: "".join(cell.printed for cell in cells) for title, cells in chapters.items()}


def run_notebook(text: str, parameters: dict[str, Any]) -> list[Cell]:
    """Run a notebook's cells. `parameters` replace the values that the first gives them."""
    *parts, closing = _CODE.split(text)
    markdown, names, cells = MarkdownIt(), dict[str, Any](), []
    for prose, code in zip(parts[::2], parts[1::2], strict=True):
        with redirect_stdout(io.StringIO()) as printed:
            shown = _run(code, names)
        names |= parameters
        pictures = [data_address("gif", shown.gif)] if hasattr(shown, "gif") else []
        cells.append(Cell(markdown.render(prose), code, printed.getvalue(), pictures + _figures()))
    return [*cells, Cell(markdown.render(closing))]


def _run(code: str, names: dict[str, Any]) -> Any:
    """Run a cell, and return the value of a last expression, as a notebook does."""
    *body, last = ast.parse(code).body
    if not isinstance(last, ast.Expr):
        return exec(code, names)
    exec(compile(ast.Module(body, []), "<cell>", "exec"), names)
    return eval(compile(ast.Expression(last.value), "<cell>", "eval"), names)


def _figures() -> list[str]:
    addresses = []
    for number in pyplot.get_fignums():
        pyplot.figure(number).savefig(stream := io.BytesIO(), format="png", dpi=100)
        addresses.append(data_address("png", stream.getvalue()))
    pyplot.close("all")
    return addresses
