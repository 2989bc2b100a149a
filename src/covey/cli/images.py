"""covey images"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from covey.cli import options
from covey.cli.summary import Summary
from covey.cli.terminal import command_line, progress_bar


class ImageMethod(StrEnum):
    SPECTRAL = "spectral"
    KMEANS = "kmeans"
    GMM = "gmm"


def images(
    context: typer.Context,
    files: Annotated[
        list[Path],
        typer.Argument(help="IDX or .npy files of images, pictures, or folders of them."),
    ],
    k: options.AutoK = "auto",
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
    truth: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="Score against a label file per image file, or 'folders'."
        ),
    ] = None,
    method: Annotated[
        ImageMethod,
        typer.Option(case_sensitive=False, help="spectral goes by shape; the others by pixels."),
    ] = ImageMethod.SPECTRAL,
    pca: options.Pca = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Sort a set of small images, such as digits, glyphs or icons."""
    from covey.groups import Recipe
    from covey.inputs.images.folders import input_files
    from covey.inputs.images.page import lift_pillow_limit
    from covey.outcome import Study
    from covey.outputs.files import check_outputs
    from covey.outputs.pictures import contact_sheet, picture_format, write_picture
    from covey.outputs.tables import check_table_name, write_labelled
    from covey.reading import read_images_for
    from covey.result import Clustering

    lift_pillow_limit()
    files, asked = input_files(files), options.unless_auto(k)
    check_outputs([output, centroids, report, save], [*files, *map(Path, truth or [])])
    check_table_name(output)
    if centroids:
        picture_format(centroids)
    with progress_bar() as progress:
        dataset, recipe = read_images_for(files, Recipe(method.value, asked, seed, pca), truth)
        if dataset.batch.origins and len(context.params["files"]) > 1:
            context.params["files"] = ["PICTURES"]  # a report lists no picture's name
        study = Study(dataset, recipe, progress, command_line(context))
        result = Clustering(study)
        progress("Writing", 0, None)
        if output:
            write_labelled(
                output, dataset.batch, result.labels, result.confidence, verbatim=verbatim
            )
        if centroids:
            write_picture(centroids, contact_sheet(result.centers, *dataset.batch.pixel_range))
        if save:
            result.save(save)
        if report:
            result.report(report)
    shown = Summary.of(study, asked, "image")
    shown.add_skipped(dataset.batch)
    shown.add_scores(result.scores, "the truth")
    if dataset.truth is not None:
        table = dataset.confusion(study.groups.labels)
        names = [
            f"{dataset.truth_names[row.argmax()]} ({row.max() / row.sum():.1%})" for row in table
        ]
        shown.add_column("mostly", names, left=True)
    shown.show(as_json, output, centroids, report, save)
