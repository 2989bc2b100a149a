"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class CentreMethod(StrEnum):
    KMEANS = "kmeans"
    GMM = "gmm"


class DecimalMark(StrEnum):
    POINT = "."
    COMMA = ","


K = Annotated[int, typer.Option("-k", "--clusters", min=1, help="The number of clusters.")]
Method = Annotated[CentreMethod, typer.Option(case_sensitive=False, help="How to cluster.")]
Pca = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Cluster the N leading principal components.")
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]

TableFile = Annotated[Path, typer.Argument(help="A CSV or .npy file, one row per item.")]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Leave a column out. May be repeated.")
]
Truth = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Keep a column out of the fit, and score against it."),
]
Decimal = Annotated[
    DecimalMark | None, typer.Option(help="The decimal mark, where the file leaves doubt.")
]
Separator = Annotated[
    str | None, typer.Option(help="The character between cells, or 'tab'. Found if not given.")
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header", help="Whether the columns have headings. Found if not given."
    ),
]
FigureFile = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", "--plot", help="Draw the figure in this file: .png, .svg or .pdf."
    ),
]
