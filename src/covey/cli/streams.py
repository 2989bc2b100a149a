"""covey cluster, for files that are many or larger than memory."""

from pathlib import Path

import numpy as np

from covey.cli import table_output
from covey.cli.summary import Summary
from covey.cli.terminal import progress_bar
from covey.groups import Recipe
from covey.inputs.tables.parts import can_stream, decoded_bytes
from covey.inputs.tables.prepare import Wishes
from covey.inputs.tables.table import Hints
from covey.model_file import save_outcome
from covey.outputs.files import replacing

LARGE_BYTES = 1 << 28


def are_needed(files: list[Path], scheduler: str | None, obstacles: list[str]) -> bool:
    """`obstacles` names the options given that need all rows in memory."""
    if len(files) == 1 and not scheduler:
        return not obstacles and can_stream(files[0]) and decoded_bytes(files[0]) > LARGE_BYTES
    if obstacles:
        raise ValueError(f"{obstacles[0]} needs one file that fits in memory, and no --scheduler")
    return True


def cluster(
    files: list[Path],
    hints: Hints,
    wishes: Wishes,
    recipe: Recipe,
    scheduler: str | None,
    output: Path | None,
    save: Path | None,
    as_json: bool,
) -> None:
    from covey.streaming import cluster_files

    with progress_bar() as progress:
        study, outcome = cluster_files(
            files, hints, wishes, recipe, scheduler, bool(save), progress
        )
        if output:
            with replacing(output) as file:
                np.save(file, outcome.labels)
        if save:
            save_outcome(outcome, save)
    sizes, unlabelled = [p.size for p in outcome.profiles], int(np.isnan(outcome.confidence).sum())
    shown = Summary(outcome.method, sizes, len(outcome.labels), "row", unlabelled)
    shown.sentences = list(outcome.sentences)
    if outside := len(outcome.labels) - sum(sizes):
        shown.sentences.append(f"Labelled -1, as noise or with nothing usable: {outside:,}.")
    shown.add_facts(outcome.facts, recipe.k)
    shown.facts |= {"verdict": outcome.verdict, "reason": outcome.reason}
    shown.facts |= table_output.input_facts(study.dataset) | {"centers": outcome.centres.tolist()}
    shown.closing = table_output.input_lines(study.dataset)
    shown.show(as_json, output, save)
