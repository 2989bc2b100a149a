"""covey predict"""

from pathlib import Path
from typing import Annotated

import typer

from covey.cli import options
from covey.cli.summary import Summary
from covey.cli.terminal import counted, progress_bar


def predict(
    model: Annotated[Path, typer.Argument(help="A file that --save wrote.")],
    files: Annotated[
        list[Path], typer.Argument(help="A table, or images if the model was fitted on images.")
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
    separator: options.Separator = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    missing: options.Missing = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Give new rows or images the clusters of a saved model."""
    import numpy as np

    from covey.inputs.images import sets
    from covey.inputs.images.folders import input_files
    from covey.inputs.images.page import lift_pillow_limit
    from covey.inputs.images.prepare import Described, Pixels
    from covey.inputs.tables.prepare import read_truth, table_notes
    from covey.inputs.tables.table import Hints
    from covey.metrics import scores_against
    from covey.model_file import load_outcome
    from covey.outputs.files import check_outputs
    from covey.outputs.tables import check_table_name, write_labelled
    from covey.result import label_new

    hints = Hints(separator, header, decimal, sheet, encoding, missing or ())
    with progress_bar() as progress:
        outcome, images = load_outcome(model), None
        if isinstance(outcome.preparation, Pixels | Described):
            lift_pillow_limit()
            files = input_files(files)
            images = outcome.preparation.read(files)
        elif len(files) > 1:
            raise ValueError("this model labels one table at a time")
        check_outputs([output], [model, *files, *map(Path, truth or [])])
        check_table_name(output, has_places=True)
        batch, labels, confidence = label_new(outcome, images or files[0], hints, force)
        check_table_name(output, batch.places is not None)
        scores = {}
        if truth:
            known = sets.read_truth(truth, images) if images else read_truth(batch.table, truth[-1])
            scored = (known[0] > -2) & ~np.isnan(confidence)
            scores = scores_against(known[0][scored], labels[scored])
        if output:
            progress("Writing", 0, None)
            write_labelled(output, batch, labels, confidence, verbatim=verbatim)

    noun = "image" if images else "row"
    k, unlabelled = len(outcome.centres), int(np.isnan(confidence).sum())
    sizes = np.bincount(labels + 1, minlength=k + 1)[1:].tolist()
    shown = Summary(outcome.method, sizes, len(labels), noun, unlabelled)
    shown.sentences = [f"Placed {counted(sum(sizes), noun)} in {counted(k, 'cluster')}."]
    if noise := shown.facts["noise"]:
        shown.sentences.append(f"In no cluster, labelled -1: {noise:,}.")
    if images:
        shown.add_skipped(batch)
    elif unlabelled:
        shown.sentences.append(f"Rows with nothing usable, left without a label: {unlabelled:,}.")
    shown.sentences += table_notes(batch.table) if batch.table else []
    shown.add_scores(scores, "the truth" if images or not truth else truth[-1])
    shown.add_column("when fitted", [f"{profile.share:.1%}" for profile in outcome.profiles])
    if any(profile.traits for profile in outcome.profiles):
        shown.add_column("what sets it apart", [p.description for p in outcome.profiles], left=True)
    shown.show(as_json, output)
