"""What the commands say of the table that they read."""

from typing import Any

from covey.cli.terminal import printable, table_lines
from covey.dataset import Dataset
from covey.inputs.tables.table import listed

_MOST_LINES = 20
_MOST_NAMES = 4


def input_facts(dataset: Dataset) -> dict[str, Any]:
    table = dataset.batch.table
    return {
        "columns": [c.name for c in dataset.columns if c.use] or dataset.preparation.names,
        "left_out": {c.name: c.kind for c in dataset.columns if not c.use},
        "treatments": {c.name: c.treatment for c in dataset.columns},
        "skipped_lines": list(table.skipped) if table else [],
    }


def input_lines(dataset: Dataset) -> list[str]:
    """What was done with each column. Of many, those that fared alike share a line."""
    rows = [(c.name, str(c.kind), c.treatment) for c in dataset.columns]
    if len(rows) > _MOST_LINES:
        alike: dict[tuple[str, str], list[str]] = {}
        for column in dataset.columns:
            alike.setdefault((column.kind, column.treatment.split(";")[0]), []).append(column.name)
        rows = [(listed(names, _MOST_NAMES), *key) for key, names in alike.items()]
    headings = ("column", "taken for", "treatment")
    columns = list(zip(headings, map(list, zip(*rows, strict=True)), strict=False))
    lines = table_lines(columns, left=headings) if rows else []
    return lines + [printable(note) for note in dataset.notes]
