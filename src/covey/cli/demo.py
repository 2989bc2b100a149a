"""covey demo"""

from pathlib import Path
from typing import Annotated

import typer

from covey.cli.options import Json, Seed
from covey.cli.terminal import print_json, printable, progress_bar


def demo(
    output: Annotated[Path, typer.Option("-o", "--output", help="The page to write.")] = Path(
        "covey-demo.html"
    ),
    mnist: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Use MNIST's IDX files for the digits.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Run a tour of the methods, and write it as one HTML page."""
    from covey.outputs.files import check_outputs

    if output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"cannot write {output}: its name must end in .html")
    check_outputs([output], [])
    with progress_bar() as progress:
        from covey.report.demo import write_demo

        findings = write_demo(output, {"seed": seed, "mnist": mnist}, progress)
    if as_json:
        return print_json({"findings": findings}, output)
    print(*(f"{number}. {title}" for number, title in enumerate(findings, 1)), sep="\n")
    print(f"\nOpen {printable(str(output.resolve()))}")
