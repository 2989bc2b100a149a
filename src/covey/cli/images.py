"""covey images"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import covey
from covey.cli import options, summary
from covey.cli.terminal import Words, command_line, in_flags, print_json, progress_bar

_METHOD = options.FIT["method"]._replace(
    choices=("auto", "graph", "spectral", "kmeans", "gmm"),
    help="How to cluster. With --by shape, kmeans and gmm take the raw pixels.",
)


class By(StrEnum):
    SHAPE = "shape"
    SUBJECT = "subject"


@options.with_flags("k", "pca", "seed", "alternative", "model", "device", method=_METHOD)
def images(
    context: typer.Context,
    files: Annotated[
        list[Path], typer.Argument(help="IDX or .npy files, pictures, or folders of them.")
    ],
    by: Annotated[
        By,
        typer.Option(
            case_sensitive=False,
            help="shape suits digits and icons; subject, photos. It needs covey[photos].",
        ),
    ] = By.SHAPE,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="Write each image's cluster: .csv, .xlsx or .npy."),
    ] = None,
    verbatim: options.Verbatim = False,
    sort_into: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Link or copy the files into a folder for each cluster."),
    ] = None,
    centroids: Annotated[
        Path | None, typer.Option(help="Draw each cluster's average image in this picture.")
    ] = None,
    report: options.ReportFile = None,
    save: options.Save = None,
    keep_rows: options.KeepRows = False,
    truth: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Score against label files, in order, or 'folders'."),
    ] = None,
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Sort small images, such as digits or icons, by shape; or photos by subject."""
    covey.lift_pillow_limit()
    inputs = [*(file for file in files if not file.is_dir()), *map(Path, truth or [])]
    covey.check_outputs(inputs, report, save, table=output, picture=centroids)
    if sort_into:
        covey.check_sort_folder(sort_into, files)
    with progress_bar() as progress:
        result = covey.cluster_images(
            files, by=by.value, truth=truth, **options.given(keywords), progress=progress
        )
        progress("Writing", 0, None)
        if centroids:  # first, as only it could be refused for being one of a folder's pictures
            result.write_centers(centroids)
        if output:
            result.write(output, verbatim=verbatim)
        if save:
            result.save(save, keep_rows=keep_rows)
        if report:
            if len(files) > 1:
                context.params["files"] = ["PICTURES"]  # a report lists no picture's name
            result.report(report, call=command_line(context))
        if sort_into:
            result.sort_into(sort_into)
    written = output, centroids, report, save, sort_into
    summary.warn_of_fit(result, keywords["k"], result.noun)
    if as_json:
        return print_json(result.to_dict(), *written)
    ranked = sorted(result.confusion.items(), key=lambda item: item[1])
    commonest = {c: f"{name} ({count / result.sizes[c]:.1%})" for (name, c), count in ranked}
    more = {"mostly": Words(commonest.get(c, "") for c in range(result.k))} if commonest else {}
    notes = list(map(in_flags, result.notes))
    summary.show(result, "the truth", more, notes, *written)
