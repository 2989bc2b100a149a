"""covey cluster"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covey.cli import options
from covey.cli.summary import Summary
from covey.cli.terminal import command_line, progress_bar

if TYPE_CHECKING:
    from covey.outcome import Study


class TableMethod(StrEnum):
    AUTO = "auto"
    KMEANS = "kmeans"
    GMM = "gmm"
    DBSCAN = "dbscan"
    HDBSCAN = "hdbscan"
    SPECTRAL = "spectral"


class Metric(StrEnum):
    EUCLIDEAN = "euclidean"
    COSINE = "cosine"


def cluster(
    context: typer.Context,
    files: Annotated[
        list[Path],
        typer.Argument(
            help="CSV, TSV, a workbook, .npy, Parquet or a folder of it; - for standard input. "
            "Parquet and .npy files may be many, and larger than memory."
        ),
    ],
    output: options.Labels = None,
    verbatim: options.Verbatim = False,
    report: options.ReportFile = None,
    save: options.Save = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the clusters in this file: .png, .svg or .pdf.")
    ] = None,
    animate: Annotated[
        Path | None, typer.Option(help="For kmeans and gmm: show the steps of the fit in a .gif.")
    ] = None,
    method: Annotated[
        TableMethod, typer.Option(case_sensitive=False, help="How to cluster.")
    ] = TableMethod.AUTO,
    k: options.AutoK = "auto",
    eps: options.Eps = "auto",
    min_samples: options.MinSamples = None,
    min_cluster_size: options.MinClusterSize = None,
    pca: options.Pca = None,
    metric: Annotated[
        Metric, typer.Option(case_sensitive=False, help="cosine: only the rows' directions count.")
    ] = Metric.EUCLIDEAN,
    scheduler: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Fit on this Dask cluster, whose workers read the files."
        ),
    ] = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    scale: options.Scale = None,
    truth: options.Truth = None,
    lat: options.Lat = None,
    lon: options.Lon = None,
    separator: options.Separator = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    missing: options.Missing = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Find the groups in a table. Whatever is not given is chosen."""
    from covey.cli import streams, table_output
    from covey.groups import Recipe
    from covey.inputs.tables.prepare import Wishes
    from covey.inputs.tables.table import Hints
    from covey.outcome import Study
    from covey.outputs.files import check_outputs
    from covey.outputs.tables import check_table_name, write_labelled
    from covey.reading import read_for
    from covey.result import Clustering

    asked = options.unless_auto(k)
    recipe = Recipe(
        method.value, asked, seed, pca, None, min_samples, min_cluster_size, metric == "cosine"
    )
    wishes = Wishes(columns or (), ignore or (), scale, lat, lon, truth)
    hints = Hints(separator, header, decimal, sheet, encoding, missing or ())
    check_outputs([output, report, save, plot, animate], files)
    in_memory_only = {
        "--report": report,
        "--plot": plot,
        "--animate": animate,
        "--truth": truth,
        "--lat": lat,
        "--eps": eps != "auto" or min_samples or min_cluster_size,
        "--pca": pca,
        f"--method {method}": method not in ("auto", "kmeans", "gmm"),
        "an output other than .npy": output and output.suffix.lower() != ".npy",
    }
    if streams.are_needed(files, scheduler, [name for name, on in in_memory_only.items() if on]):
        return streams.cluster(files, hints, wishes, recipe, scheduler, output, save, as_json)
    if plot or animate:
        from covey.cli import drawings

        drawings.check_wishes(plot, animate, method.value)
    check_table_name(output, has_places=True)
    with progress_bar() as progress:
        dataset, recipe = read_for(files[0], hints, wishes, recipe, eps)
        check_table_name(output, dataset.batch.places is not None)
        study = Study(dataset, recipe, progress, command_line(context))
        result = Clustering(study)
        progress("Writing", 0, None)
        if output:
            write_labelled(
                output, dataset.batch, result.labels, result.confidence, verbatim=verbatim
            )
        if save:
            result.save(save)
        if report:
            progress("Making the report", 0, None)
            result.report(report)
        if plot or animate:
            progress("Drawing", 0, None)
            drawings.draw(study, plot, animate)

    shown = Summary.of(study, asked, "row")
    shown.facts |= table_output.input_facts(dataset) | {"centers": result.centers.tolist()}
    shown.add_scores(result.scores, str(truth))
    if not as_json:
        _describe(shown, study)
        shown.closing = table_output.input_lines(dataset)
    shown.show(as_json, output, report, save, plot, animate)


def _describe(shown: Summary, study: "Study") -> None:
    if study.is_on_globe:
        for name, degrees in zip(study.preparation.names, study.centres.T, strict=True):
            shown.add_column(name, [f"{value:.4f}" for value in degrees])
    elif study.dataset.columns and len(study.centres) > 1:
        shown.add_column("what sets it apart", [p.description for p in study.profiles], left=True)
