"""covey rename"""

from pathlib import Path
from typing import Annotated

import typer

import covey
from covey.cli import options, summary
from covey.cli.terminal import Words, print_json


@options.with_flags("seed")
def rename(
    saved: Annotated[Path, typer.Argument(metavar="MODEL", help="A file that --save wrote.")],
    names: Annotated[
        list[str],
        typer.Argument(metavar="NUMBER=NAME...", help="Such as 0=Regulars. 0= takes a name back."),
    ],
    as_json: options.Json = False,
    **keywords: int,
) -> None:
    """Name the clusters of a saved model."""
    changes = _changes(names)
    result = covey.load(saved).rename(changes)
    result.save(saved, keep_rows=True)  # which keeps what the file has, and adds no row
    if as_json:
        return print_json({"names": result.names}, saved)
    more = {"name": Words(result.names)}
    summary.show_sizes(result.sizes.tolist(), result.rows, result.noun, more)
    summary.show_written(saved)


def _changes(arguments: list[str]) -> dict[int, str]:
    changes: dict[int, str] = {}
    for argument in arguments:
        number, sign, name = argument.partition("=")
        if not sign or not number.strip().isdecimal():
            raise typer.BadParameter(
                f"give a cluster's number and its name, as in 0=Regulars, not {argument!r}"
            )
        if changes.setdefault(int(number), name) != name:
            raise typer.BadParameter(f"cluster {int(number)} is given two names")
    return changes
