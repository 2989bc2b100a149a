"""A result without its rows: as text, and in plain types."""

from typing import TYPE_CHECKING, Any

import numpy as np

from covey.inputs.dataset import Dataset
from covey.pipeline.messages import alternative_lines, first_few, value_lines
from covey.pipeline.value import value_facts

if TYPE_CHECKING:
    from covey.result import Clustering

_PLAIN_FIELDS = ("method", "k", "rows", "noise", "unlabelled", "verdict", "reason")


def as_text(result: "Clustering", is_named: bool) -> str:
    """`is_named` is whether the input gives its clusters names worth showing."""
    sizes = first_few([f"{size:,}" for size in result.sizes])
    size_lines = [f"Sizes: {sizes}"] if result.k > 1 else []
    if result.given_names or (is_named and result.k > 1):
        size_lines.append(f"Names: {first_few([f'[{name}]' for name in result.names])}")
    size_lines += value_lines(result.values)
    return "\n".join(
        [*result.messages, *size_lines, *alternative_lines(result.differences), *result.notes]
    )


def as_dict(result: "Clustering", dataset: Dataset | None, is_named: bool) -> dict[str, Any]:
    columns = result.treatments
    return {
        **{name: getattr(result, name) for name in _PLAIN_FIELDS},
        "sizes": result.sizes.tolist(),
        **({"names": result.names} if result.given_names or is_named else {}),
        **value_facts(result.values),
        **{name: fact if np.isfinite(fact) else None for name, fact in result.facts.items()},
        "columns": [column.name for column in columns if column.is_used] or result.columns,
        "left_out": {column.name: column.kind for column in columns if not column.is_used},
        "treatments": {column.name: column.treatment for column in columns},
        "skipped_lines": list(dataset.table.skipped) if dataset and dataset.table else [],
        "skipped": list(dataset.skipped) if dataset else [],
        "alternatives": [
            {"alternative": number, "difference": difference}
            for number, difference in result.differences.items()
        ],
        **(result.changes.to_dict() if result.changes else {}),
        **({"scores": result.scores} if result.scores else {}),
    }
