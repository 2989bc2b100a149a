"""The commands' flags. Most are made from the descriptions in `covey.options`."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from covey.options import ColumnOptions, FitParams, Flag, ReadOptions

Command = TypeVar("Command", bound=Callable[..., None])

FIT, COLUMNS, READ = FitParams.flags(), ColumnOptions.flags(), ReadOptions.flags()
FLAGS = FIT | COLUMNS | READ
_DEFAULTS = {field.name: field.default for field in fields(FitParams)}

TableFiles = Annotated[
    list[Path],
    typer.Argument(
        help="CSV, TSV, a workbook, .npy, Parquet or a folder of it; - for standard input. "
        "Files may be many, and larger than memory."
    ),
]
KeepRows = Annotated[
    bool,
    typer.Option(
        "--keep-rows", help="Store rows in the model, so that it is exact. Guard it as the data."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Labels = Annotated[
    Path | None,
    typer.Option(
        "-o",
        "--output",
        help="Write the rows with their clusters: .csv, .tsv, .xlsx, .parquet, .geojson or .npy.",
    ),
]
Verbatim = Annotated[
    bool,
    typer.Option(
        "--verbatim",
        help="In CSV and TSV, put no apostrophe before text that looks like a formula.",
    ),
]
ReportFile = Annotated[Path | None, typer.Option(help="Write a report, as one HTML page.")]
Save = Annotated[Path | None, typer.Option(help="Write the model, for covey predict.")]
FigureFile = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", "--plot", help="Draw the figure in this file: .png, .svg or .pdf."
    ),
]


def with_flags(*names: str, **changed: Flag) -> Callable[[Command], Command]:
    """Give a command these flags, which arrive in its `**keywords`."""

    def add(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        flags = {name: FLAGS[name] for name in names} | changed
        command.__signature__ = inspect.Signature([*own, *map(_parameter, flags, flags.values())])
        return command

    return add


def given(keywords: dict[str, Any]) -> dict[str, Any]:
    """The flags that have a value, as keywords for Python."""
    typed = {name: value for name, value in keywords.items() if value is not None}
    return {n: str(value) if isinstance(value, StrEnum) else value for n, value in typed.items()}


def _parameter(name: str, flag: Flag) -> inspect.Parameter:
    kind = StrEnum(name, flag.choices) if flag.choices else flag.type
    default = _DEFAULTS.get(name)
    if default and flag.choices:  # a command that offers only some lists its default first
        default = flag.choices[0]
    option = typer.Option(
        *flag.names,
        help=flag.help,
        metavar=flag.metavar,
        min=flag.least if flag.type is int else None,
        callback=_number_or_auto if flag.type is str and flag.least else None,
        case_sensitive=False,
    )
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _number_or_auto(text: str | None) -> int | None:
    try:
        return None if text is None or text.strip().lower() == "auto" else int(text)
    except ValueError:
        raise typer.BadParameter(f"it takes a whole number or 'auto', not {text!r}") from None
