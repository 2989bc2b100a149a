"""covey cluster"""

from pathlib import Path
from typing import Annotated, Any

import typer

import covey
from covey.cli import options, summary
from covey.cli.terminal import command_line, print_json, progress_bar


@options.with_flags(*options.FLAGS)
def cluster(
    context: typer.Context,
    files: options.TableFiles,
    output: options.Labels = None,
    verbatim: options.Verbatim = False,
    report: options.ReportFile = None,
    profiles: Annotated[
        Path | None, typer.Option(help="Write a row on each cluster: .csv, .tsv or .xlsx.")
    ] = None,
    save: options.Save = None,
    keep_rows: options.KeepRows = False,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the clusters in this file: .png, .svg or .pdf.")
    ] = None,
    animate: Annotated[
        Path | None, typer.Option(help="For kmeans and gmm: show the steps of the fit in a .gif.")
    ] = None,
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Find the groups in a table. Whatever is not given is chosen."""
    covey.check_outputs(
        files, report, save, table=output, profiles=profiles, figure=plot, animation=animate
    )
    with progress_bar() as progress:
        result = covey.cluster(files, **options.given(keywords), progress=progress)
        animation = result.animate() if animate else None  # which fails before anything is written
        progress("Writing", 0, None)
        if output:
            result.write(output, verbatim=verbatim)
        if profiles:
            result.write_profiles(profiles, verbatim=verbatim)
        if save:
            result.save(save, keep_rows=keep_rows)
        if report:
            progress("Making the report", 0, None)
            result.report(report, call=command_line(context))
        if plot:
            progress("Drawing", 0, None)
            from matplotlib.figure import Figure

            figure = Figure((7.5, 5.5), layout="constrained")
            result.plot(figure.add_subplot())
            covey.plot.save(figure, plot)
        if animate and animation:
            animation.save(animate)

    summary.warn_of_fit(result, keywords["k"], result.noun)
    written = output, profiles, report, save, plot, animate
    if as_json:
        return print_json(result.to_dict() | {"centers": result.centers.tolist()}, *written)
    more = summary.descriptions(result)
    if result.is_on_globe:
        degrees = zip(result.columns, result.centers.T, strict=True)
        more = {name: [f"{value:z.4f}" for value in values] for name, values in degrees}
    summary.show(result, keywords["truth"], more, summary.input_lines(result), *written)
