"""covey cluster"""

import math
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from covey.cli.options import Json, Pca, Seed
from covey.cli.terminal import Report, counted, progress_bar, row_results

if TYPE_CHECKING:
    from covey.grouping import Groups
    from covey.tables.features import Features

_MOST_COLUMNS_SHOWN = 8


class TableMethod(StrEnum):
    KMEANS = "kmeans"
    GMM = "gmm"
    DBSCAN = "dbscan"
    HDBSCAN = "hdbscan"


# The settings that each method takes. It cannot do without k or eps.
_SETTINGS = {
    "kmeans": ["k"],
    "gmm": ["k"],
    "dbscan": ["eps", "min_samples"],
    "hdbscan": ["min_cluster_size", "min_samples"],
}


class DecimalMark(StrEnum):
    POINT = "."
    COMMA = ","


def cluster(
    file: Annotated[Path, typer.Argument(help="A CSV or .npy file, one row per item.")],
    k: Annotated[
        int | None,
        typer.Option("-k", "--clusters", min=1, help="For kmeans and gmm: how many clusters."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="Write the rows with their clusters: .csv or .npy."),
    ] = None,
    method: Annotated[
        TableMethod, typer.Option(case_sensitive=False, help="How to cluster.")
    ] = TableMethod.KMEANS,
    eps: Annotated[
        float | None,
        typer.Option(help="For dbscan: how near neighbours are, in the columns' units."),
    ] = None,
    min_samples: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="For dbscan and hdbscan: the rows that make a place dense.  [default: 5, or the least cluster size]",
        ),
    ] = None,
    min_cluster_size: Annotated[
        int | None,
        typer.Option(min=2, help="For hdbscan: the least size of a cluster.  [default: 5]"),
    ] = None,
    pca: Pca = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Leave a column out. May be repeated."),
    ] = None,
    decimal: Annotated[
        DecimalMark | None, typer.Option(help="The decimal mark, where the file leaves doubt.")
    ] = None,
    separator: Annotated[
        str | None, typer.Option(help="The character between cells, or 'tab'. Found if not given.")
    ] = None,
    header: Annotated[
        bool | None,
        typer.Option(
            "--header/--no-header", help="Whether the columns have headings. Found if not given."
        ),
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Cluster the rows of a table by its numeric columns, in their own units."""
    from covey.files import check_outputs
    from covey.grouping import Recipe, find_groups
    from covey.tables.features import read_features
    from covey.tables.read import Hints
    from covey.tables.write import check_table_name, write_results

    settings = _settings(
        method, k=k, eps=eps, min_samples=min_samples, min_cluster_size=min_cluster_size
    )
    check_outputs([output], [file])
    check_table_name(output)
    separator = "\t" if separator in ("tab", "\\t") else separator
    if separator is not None and len(separator) != 1:
        raise ValueError(f"--separator takes one character, or 'tab', not {separator!r}")
    with progress_bar() as progress:
        features = read_features(file, ignore or [], Hints(separator, header, decimal))
        groups = find_groups(
            features.values, Recipe(method, seed=seed, pca=pca, **settings), progress=progress
        )
        if output:
            progress("Writing", 0, None)
            write_results(output, row_results(groups), features.table)

    report = Report(method, groups, k, "row")
    _describe_columns(report, features, groups)
    report.show(as_json, output)


def _settings(method: str, **options: Any) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    flags = {name: "-k" if name == "k" else f"--{name.replace('_', '-')}" for name in options}
    for name in options:
        if name in given and name not in _SETTINGS[method]:
            takers = " or ".join(other for other, names in _SETTINGS.items() if name in names)
            raise ValueError(
                f"{flags[name]} does not apply to {method}; it is for --method {takers}"
            )
    for name in {"k", "eps"} & set(_SETTINGS[method]) - set(given):
        raise ValueError(f"--method {method} needs {flags[name]}")
    if not 0 < given.get("eps", 1) < math.inf:
        raise ValueError("--eps must be a number above 0")
    return given


def _describe_columns(report: Report, features: "Features", groups: "Groups") -> None:
    report.facts |= {
        "columns": features.names,
        "left_out": features.left_out,
        "centers": groups.centres.tolist(),
    }
    if len(features.names) <= _MOST_COLUMNS_SHOWN:
        report.sentences.append(f"Used {', '.join(features.names)}, unscaled.")
        for name, means in zip(features.names, groups.centres.T, strict=True):
            report.add_column(name, [f"{mean:.6g}" for mean in means])
    else:
        report.sentences.append(f"Used {counted(len(features.names), 'column')}, unscaled.")
    if (table := features.table) and not table.has_header:
        report.sentences.insert(1, "Took the first row for data; if it is a header, add --header.")
    if table and table.skipped:
        report.facts["skipped_lines"] = table.skipped
        lines = ", ".join(map(str, table.skipped))
        report.sentences.insert(1, f"Skipped as titles or footnotes: line {lines}.")
    if features.left_out:
        reasons = ", ".join(f"{name} ({why})" for name, why in features.left_out.items())
        report.sentences.insert(1, f"Left out {reasons}.")
