"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Scaling(StrEnum):
    AUTO = "auto"
    STANDARD = "standard"
    NONE = "none"


Pca = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Cluster the N leading principal components.")
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]

TableFile = Annotated[
    Path,
    typer.Argument(
        help="CSV, TSV, a workbook, .npy, Parquet or a folder of it; - for standard input."
    ),
]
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
Eps = Annotated[
    str,
    typer.Option(
        metavar="DISTANCE",
        help="For dbscan: how near neighbours are, in the columns' units, or as 200m, 5km or 3mi.",
    ),
]
MinSamples = Annotated[
    int | None,
    typer.Option(min=1, help="For dbscan and hdbscan: the rows that make a place dense."),
]
MinClusterSize = Annotated[
    int | None, typer.Option(min=2, help="For hdbscan: the least size of a cluster.")
]
AutoK = Annotated[
    str, typer.Option("-k", "--clusters", metavar="N", help="The number of clusters.")
]

Columns = Annotated[
    list[str] | None, typer.Option(metavar="A,B", help="Cluster these columns, and no others.")
]
Ignore = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Leave these columns out.")]
Scale = Annotated[
    Scaling | None,
    typer.Option(
        case_sensitive=False,
        help="auto: standardise, with logs of skewed amounts. With --eps, the default is none.",
    ),
]
Lat = Annotated[str | None, typer.Option(metavar="COLUMN", help="Latitude, in degrees.")]
Lon = Annotated[str | None, typer.Option(metavar="COLUMN", help="Longitude, in degrees.")]
Truth = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Keep a column out of the fit, and score against it."),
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
Decimal = Annotated[
    str | None, typer.Option(metavar="[.|,]", help="The decimal mark, where the file leaves doubt.")
]
Sheet = Annotated[str | None, typer.Option(help="A workbook's sheet: its name, or number from 1.")]
Encoding = Annotated[str | None, typer.Option(help="The text's code page, such as cp1251.")]
Missing = Annotated[
    list[str] | None,
    typer.Option(metavar="TEXT", help="One more spelling of a gap. May be repeated."),
]
FigureFile = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", "--plot", help="Draw the figure in this file: .png, .svg or .pdf."
    ),
]


def unless_auto(text: str) -> int | None:
    try:
        return None if text.strip().lower() == "auto" else int(text)
    except ValueError:
        raise typer.BadParameter(f"-k takes a whole number or 'auto', not {text!r}") from None
