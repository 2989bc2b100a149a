"""covey demo"""

import json
from pathlib import Path
from typing import Annotated

import typer

from covey.cli.options import Json, Seed
from covey.cli.terminal import printable, progress_bar


def demo(
    output: Annotated[
        Path, typer.Option("-o", "--output", help="The folder for the pictures.")
    ] = Path("covey-demo"),
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Cluster the photo, digits and tables that scikit-learn ships, and draw the results."""
    with progress_bar() as progress:
        from covey.demo import run_demo

        findings = run_demo(output, seed, progress)
    if as_json:
        written = [str(path) for path in findings]
        print(json.dumps({"findings": list(findings.values()), "written": written}))
        return
    for path, finding in findings.items():
        print(f"{path.name:11} {finding}")
    print(f"\nThe pictures are in {printable(str(output.resolve()))}")
