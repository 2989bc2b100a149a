"""covey cluster"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from covey.cli.options import Decimal, Header, Ignore, Json, Pca, Seed, Separator, TableFile, Truth
from covey.cli.terminal import Report, progress_bar, row_results

Number = TypeVar("Number", int, float)


class TableMethod(StrEnum):
    AUTO = "auto"
    KMEANS = "kmeans"
    GMM = "gmm"
    DBSCAN = "dbscan"
    HDBSCAN = "hdbscan"


def cluster(
    file: TableFile,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="Write the rows with their clusters: .csv or .npy."),
    ] = None,
    method: Annotated[
        TableMethod, typer.Option(case_sensitive=False, help="How to cluster.")
    ] = TableMethod.AUTO,
    k: Annotated[
        str, typer.Option("-k", "--clusters", metavar="N", help="The number of clusters.")
    ] = "auto",
    eps: Annotated[
        str, typer.Option(metavar="DISTANCE", help="For dbscan: how near neighbours are.")
    ] = "auto",
    min_samples: Annotated[
        int | None,
        typer.Option(min=1, help="For dbscan and hdbscan: the rows that make a place dense."),
    ] = None,
    min_cluster_size: Annotated[
        int | None, typer.Option(min=2, help="For hdbscan: the least size of a cluster.")
    ] = None,
    pca: Pca = None,
    truth: Truth = None,
    ignore: Ignore = None,
    decimal: Decimal = None,
    separator: Separator = None,
    header: Header = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the groups in a table. Whatever is not given is chosen."""
    from covey.choose.decide import checked, decide
    from covey.cli import table_input
    from covey.clustering import Clustering
    from covey.files import check_outputs
    from covey.grouping import Recipe
    from covey.tables.write import check_table_name, write_results

    asked = _unless_auto(k, int, "-k")
    recipe = checked(
        Recipe(
            method.value,
            asked,
            seed,
            pca,
            _unless_auto(eps, float, "--eps"),
            min_samples,
            min_cluster_size,
        )
    )
    check_outputs([output], [file])
    check_table_name(output)
    with progress_bar() as progress:
        features = table_input.read_input(file, ignore, truth, separator, header, decimal)
        decision = decide(features.values, recipe, progress)
        result = Clustering(features.values, decision)
        if output:
            progress("Writing", 0, None)
            write_results(output, row_results(result.labels, result.confidence), features.table)

    report = Report(result.method, decision.groups, asked, "row", result.sentences())
    report.sentences += table_input.input_sentences(features)
    report.facts |= table_input.input_facts(features)
    report.facts |= {
        "verdict": result.verdict,
        "reason": result.reason,
        "centers": result.centers.tolist(),
    }
    if scores := table_input.truth_scores(features, result.labels):
        report.facts["scores"] = scores
        listed = ", ".join(f"{name} {score:.3f}" for name, score in scores.items())
        report.sentences.append(f"Against {truth}: {listed}.")
    if len(features.names) <= table_input.MOST_COLUMNS_SHOWN:
        for name, means in zip(features.names, result.centers.T, strict=True):
            report.add_column(name, [f"{mean:.6g}" for mean in means])
    report.show(as_json, output)


def _unless_auto(text: str, kind: type[Number], option: str) -> Number | None:
    try:
        return None if text.strip().lower() == "auto" else kind(text)
    except ValueError:
        wanted = "a whole number" if kind is int else "a number"
        raise typer.BadParameter(f"{option} takes {wanted} or 'auto', not {text!r}") from None
