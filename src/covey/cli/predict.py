"""covey predict"""

from pathlib import Path
from typing import Annotated, Any

import typer

import covey
from covey.cli import options, summary
from covey.cli.terminal import in_flags, print_json, progress_bar

_IGNORE = options.FLAGS["ignore"]._replace(help="Count these columns as missing.")


@options.with_flags(*options.READ, "model", "seed", ignore=_IGNORE)
def predict(
    saved: Annotated[Path, typer.Argument(metavar="MODEL", help="A file that --save wrote.")],
    files: Annotated[
        list[Path], typer.Argument(help="Tables, or images if the model was fitted on images.")
    ],
    output: options.Labels = None,
    verbatim: options.Verbatim = False,
    force: Annotated[
        bool, typer.Option("--force", help="Go on even if the values seem to be in other units.")
    ] = False,
    truth: Annotated[
        list[str] | None,
        typer.Option(help="Score against a column; for images, against label files or 'folders'."),
    ] = None,
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Give new rows or images the clusters of a saved model."""
    covey.check_outputs([saved, *files, *(truth or [])], table=output)
    with progress_bar() as progress:
        fitted = covey.load(saved, model=keywords.pop("model"))
        if are_images := fitted.centers.ndim > 2:  # their centres are images
            covey.lift_pillow_limit()
        known = truth if are_images or not truth else truth[-1]
        del keywords["seed"]  # every command takes one, but nothing here is random
        result = fitted.assign(files, truth=known, force=force, **options.given(keywords))
        if output:
            progress("Writing", 0, None)
            result.write(output, verbatim=verbatim)
    if as_json:
        return print_json(result.to_dict(), output)
    shares = {"when fitted": [f"{profile.share:.1%}" for profile in fitted.profiles()]}
    more, notes = {**shares, **summary.descriptions(fitted)}, list(map(in_flags, result.notes))
    summary.show(result, "the truth" if are_images else known, more, notes, output)
