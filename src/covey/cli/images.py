"""covey images"""

from pathlib import Path
from typing import Annotated, Any

import typer

import covey
from covey.cli import options, summary
from covey.cli.terminal import Words, command_line, in_flags, print_json, progress_bar

_METHOD = options.FIT["method"]._replace(
    choices=("spectral", "kmeans", "gmm"), help="spectral goes by shape; the others by pixels."
)


@options.with_flags("k", "pca", "seed", method=_METHOD)
def images(
    context: typer.Context,
    files: Annotated[
        list[Path], typer.Argument(help="IDX or .npy files, pictures, or folders of them.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="Write each image's cluster: .csv, .xlsx or .npy."),
    ] = None,
    verbatim: options.Verbatim = False,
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
    """Sort a set of small images, such as digits, glyphs or icons."""
    covey.lift_pillow_limit()
    inputs = [*(file for file in files if not file.is_dir()), *map(Path, truth or [])]
    covey.check_outputs(inputs, report, save, table=output, picture=centroids)
    with progress_bar() as progress:
        result = covey.cluster_images(
            files, truth=truth, **options.given(keywords), progress=progress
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
    summary.warn_of_fit(result, keywords["k"], result.noun)
    if as_json:
        return print_json(result.to_dict(), output, centroids, report, save)
    ranked = sorted(result.confusion.items(), key=lambda item: item[1])
    commonest = {c: f"{name} ({count / result.sizes[c]:.1%})" for (name, c), count in ranked}
    more = {"mostly": Words(commonest.get(c, "") for c in range(result.k))} if commonest else {}
    notes = list(map(in_flags, result.notes))
    summary.show(result, "the truth", more, notes, output, centroids, report, save)
