"""covey demo"""

from pathlib import Path
from typing import Annotated, Any

import typer

import covey
from covey.cli import options
from covey.cli.terminal import print_json, printable, progress_bar

_PAGE = Path("covey-demo.html")


@options.with_flags("seed")
def demo(
    output: Annotated[Path, typer.Option("-o", "--output", help="The page to write.")] = _PAGE,
    mnist: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Use MNIST's IDX files for the digits.")
    ] = None,
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Run a tour of the methods, and write it as one HTML page."""
    with progress_bar() as progress:
        findings = covey.write_demo(output, mnist=mnist, **keywords, progress=progress)
    if as_json:
        return print_json({"findings": findings}, output)
    print(*(f"{number}. {title}" for number, title in enumerate(findings, 1)), sep="\n")
    print(f"\nOpen {printable(str(output.resolve()))}")
