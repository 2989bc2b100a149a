"""covey cluster"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from covey.cli.options import CentreMethod, Json, K, Method, Seed
from covey.cli.terminal import Report, counted, progress_bar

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
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Leave a column out. May be repeated."),
    ] = None,
    decimal: Annotated[
        DecimalMark | None, typer.Option(help="The decimal mark, where the file leaves doubt.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Cluster the rows of a table by its numeric columns, in their own units."""
    from covey.files import check_outputs
    from covey.grouping import kmeans_groups
    from covey.tables.features import read_features
    from covey.tables.write import check_table_name, write_results

    check_outputs([output], [file])
    check_table_name(output)
    with progress_bar() as progress:
        features = read_features(file, ignore or [], decimal)
        groups = kmeans_groups(features.values, k, seed=seed, progress=progress)
        if output:
            progress("Writing", 0, None)
            write_results(output, {"cluster": groups.labels}, features.table)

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
    if features.left_out:
        reasons = ", ".join(f"{name} ({why})" for name, why in features.left_out.items())
        report.sentences.insert(1, f"Left out {reasons}.")
    report.show(as_json, output)
