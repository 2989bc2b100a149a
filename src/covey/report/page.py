"""Gathers what a report says."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from covey._types import Array
from covey.inputs.dataset import Dataset
from covey.inputs.tables.column import Column
from covey.model.fit import Fit
from covey.pipeline.profiles import written
from covey.pipeline.stability import FIRM, estimate_stability
from covey.report.charts import map_of
from covey.report.evidence import evidence_for_k
from covey.report.examples import example_rows
from covey.report.explorer import explorer_of
from covey.report.render import render

# These bound the page's size, whatever the table's.
_MOST_CLUSTERS, _MOST_COLUMNS, _MOST_TREATMENTS = 40, 16, 300
_TYPICAL_ROWS, _OUTLIERS = 3, 10


def notebook_summary(result: Any) -> str:
    return render("notebook.html", result=result, profiles=result.profiles()[:_MOST_CLUSTERS])


def report_page(result: Any, dataset: Dataset, fit: Fit, call: str) -> str:
    """The page for a `Clustering`, with the rows and the fit behind it."""
    common = {"result": result, "fit": fit, "call": call, "map": map_of(dataset, fit)}
    described = [c for c in dataset.columns if c.kind in ("number", "category") or c.use]
    described = described if dataset.texts is None else []
    common["explorer"] = explorer_of(dataset, fit, described, result.differences)
    if dataset.images is not None:
        from covey.report.images import image_sections

        return render("images.html", **common, **image_sections(result, dataset, fit))
    columns = sorted(described, key=lambda column: not column.use)[:_MOST_COLUMNS]
    with ThreadPoolExecutor(1) as pool:  # sorting the columns leaves Python free for the rest
        sorting = pool.submit(result.profiles)
        typical, outliers = example_rows(
            dataset, fit, min(fit.k, _MOST_CLUSTERS), _TYPICAL_ROWS, _OUTLIERS
        )
        evidence, evidence_rows = evidence_for_k(fit)
    profiles, labels = sorting.result()[:_MOST_CLUSTERS], dataset.for_every_row(fit.labels, -1)
    table = dataset.table
    lines = None if table is None or table.origins else table.lines  # only within one file

    def examples(rows: Array) -> list[tuple[int, int, list[str]]]:
        """Each row's number, cluster and cells. Ids, names and free text stay out of a report."""
        positions = rows if dataset.numbers is None else dataset.numbers[rows]
        numbers = 1 + positions if lines is None else lines[rows]
        return [
            (number, int(labels[row]), [_cell(column, row) for column in columns])
            for number, row in zip(numbers.tolist(), rows, strict=True)
        ]

    return render(
        "report.html",
        typical_texts=_typical_texts(dataset, fit) if dataset.texts is not None else [],
        **common,
        profiles=profiles,
        centres=result.centers.tolist()[:_MOST_CLUSTERS] if dataset.places is not None else [],
        plain=[profile.cluster for profile in profiles if not profile.traits],
        has_lines=lines is not None,
        columns=columns,
        more_columns=len(described) - len(columns),
        treatments=result.treatments[:_MOST_TREATMENTS],
        typical=examples(np.concatenate([np.zeros(0, int), *typical])),
        outliers=examples(outliers),
        evidence=evidence,
        evidence_rows=evidence_rows,
        firm=FIRM,
        stability=estimate_stability(fit) if fit.k > 1 else None,
    )


def _typical_texts(dataset: Dataset, fit: Fit) -> list[list[str]]:
    """For each cluster, the distinct texts that lie nearest to its mean."""
    assert dataset.texts is not None
    found = []
    for cluster in range(min(fit.k, _MOST_CLUSTERS)):
        members = np.flatnonzero(fit.labels == cluster)
        likeness = (vectors := fit.values[members]) @ vectors.sum(axis=0)
        nearest = dataset.usable_rows[members[np.argsort(-likeness, kind="stable")]]
        found.append(dataset.texts.take(nearest).unique()[:_TYPICAL_ROWS].to_pylist())
    return found


def _cell(column: Column, row: int) -> str:
    if column.codes is not None:
        return column.levels[column.codes[row]] if column.codes[row] >= 0 else ""
    value = np.nan if column.values is None else float(column.values[row])
    return "" if np.isnan(value) else written(value, column.unit)
