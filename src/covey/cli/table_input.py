"""What the commands that read a table share: reading it, describing it, and scoring against it."""

from pathlib import Path
from typing import Any

import numpy as np

from covey._types import Labels
from covey.cli.terminal import counted
from covey.metrics import matched_accuracy, purity
from covey.tables.features import Features, read_features
from covey.tables.read import Hints

MOST_COLUMNS_SHOWN = 8


def read_input(
    file: Path,
    ignore: list[str] | None,
    truth: str | None,
    separator: str | None,
    header: bool | None,
    decimal: str | None,
) -> Features:
    separator = "\t" if separator in ("tab", "\\t") else separator
    if separator is not None and len(separator) != 1:
        raise ValueError(f"--separator takes one character, or 'tab', not {separator!r}")
    return read_features(file, ignore or [], Hints(separator, header, decimal), truth)


def input_facts(features: Features) -> dict[str, Any]:
    skipped = features.table.skipped if features.table else []
    return {"columns": features.names, "left_out": features.left_out, "skipped_lines": skipped}


def input_sentences(features: Features) -> list[str]:
    names, table = features.names, features.table
    used = ", ".join(names) if len(names) <= MOST_COLUMNS_SHOWN else counted(len(names), "column")
    sentences = [f"Used {used}, unscaled."]
    if features.left_out:
        reasons = ", ".join(f"{name} ({why})" for name, why in features.left_out.items())
        sentences.append(f"Left out {reasons}.")
    if table and table.skipped:
        sentences.append(
            f"Skipped as titles or footnotes: line {', '.join(map(str, table.skipped))}."
        )
    if table and not table.has_header:
        sentences.append("Took the first row for data; if it is a header, add --header.")
    return sentences


def truth_scores(features: Features, labels: Labels) -> dict[str, float]:
    """Scores over the rows whose truth is known; none if there is no truth."""
    if features.truth is None:
        return {}
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    known = features.truth != ""
    truth, labels = features.truth[known], labels[known]
    numbered = np.unique(truth, return_inverse=True)[1]
    return {
        "purity": purity(truth, labels),
        "accuracy": matched_accuracy(truth, labels),
        "ari": float(adjusted_rand_score(numbered, labels)),
        "nmi": float(normalized_mutual_info_score(numbered, labels)),
    }
