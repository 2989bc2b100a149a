"""covey cluster"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from covey.cli.options import CentreMethod, Json, K, Method, Pca, Seed
from covey.cli.terminal import Report, counted, progress_bar, row_results

_MOST_COLUMNS_SHOWN = 8


class DecimalMark(StrEnum):
    POINT = "."
    COMMA = ","


def cluster(
    file: Annotated[Path, typer.Argument(help="A CSV or .npy file, one row per item.")],
    k: K,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="Write the rows with their clusters: .csv or .npy."),
    ] = None,
    method: Method = CentreMethod.KMEANS,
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

    check_outputs([output], [file])
    check_table_name(output)
    separator = "\t" if separator in ("tab", "\\t") else separator
    if separator is not None and len(separator) != 1:
        raise ValueError(f"--separator takes one character, or 'tab', not {separator!r}")
    with progress_bar() as progress:
        features = read_features(file, ignore or [], Hints(separator, header, decimal))
        groups = find_groups(features.values, Recipe(method, k, seed, pca), progress=progress)
        if output:
            progress("Writing", 0, None)
            write_results(output, row_results(groups), features.table)

    report = Report(method, groups, k, "row")
    report.facts |= {
        "columns": features.names,
        "left_out": features.left_out,
        "centers": groups.centres.tolist(),
    }
    if len(features.names) <= _MOST_COLUMNS_SHOWN:
        report.sentences.append(f"Used {', '.join(features.names)}, unscaled. Their means follow.")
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
    report.show(as_json, output)
