"""Gathers what a report says."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from covey._types import Array, Labels
from covey.inputs.dataset import Dataset
from covey.inputs.tables.column import Column
from covey.model.fit import Fit
from covey.pipeline.profiles import Profile, profile_of_all, written
from covey.pipeline.ratings import ratings_among
from covey.pipeline.series import series_among
from covey.pipeline.stability import FIRM, estimate_stability
from covey.report.charts import curves_of, map_of
from covey.report.evidence import evidence_for_k
from covey.report.examples import example_rows
from covey.report.explorer import explorer_of
from covey.report.heatmap import cell_of, cluster_tree, most_telling
from covey.report.render import render
from covey.report.rules import rules_for

# These bound the page's size, whatever the table's.
_MOST_CLUSTERS, _MOST_COLUMNS, _MOST_TREATMENTS = 40, 12, 300
_MOST_SERIES = 4
_TYPICAL_ROWS, _OUTLIERS = 3, 10


def notebook_summary(result: Any) -> str:
    return render("notebook.html", result=result, profiles=result.profiles()[:_MOST_CLUSTERS])


def report_page(result: Any, dataset: Dataset, fit: Fit, call: str, data_name: str) -> str:
    """The page for a `Clustering`, with the rows and the fit behind it."""
    common = {"result": result, "fit": fit, "call": call, "map": map_of(dataset, fit)}
    described = [c for c in dataset.columns if c.kind in ("number", "category") or c.use]
    described = described if dataset.texts is None else []
    common["explorer"] = explorer_of(dataset, fit, described, result.differences)
    if dataset.images is not None:
        from covey.report.images import image_sections

        return render("images.html", **common, **image_sections(result, dataset, fit))
    with ThreadPoolExecutor(1) as pool:  # sorting the columns leaves Python free for the rest
        sorting = pool.submit(result.profiles)
        typical, outliers = example_rows(
            dataset, fit, min(fit.k, _MOST_CLUSTERS), _TYPICAL_ROWS, _OUTLIERS
        )
        evidence = evidence_for_k(fit)
    profiles, labels = sorting.result()[:_MOST_CLUSTERS], dataset.for_every_row(fit.labels, -1)
    columns = most_telling(described, profiles, _MOST_COLUMNS)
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
        **(_contrasts(dataset, fit, profiles, columns, labels) if columns and fit.k > 1 else {}),
        data_name=data_name,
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
        firm=FIRM,
        stability=estimate_stability(fit) if fit.k > 1 else None,
    )


def _contrasts(
    dataset: Dataset, fit: Fit, profiles: list[Profile], columns: list[Column], labels: Labels
) -> dict[str, Any]:
    """What the section on the profiles needs: the heatmap, the curves and the rules."""
    ratings, series = ratings_among(dataset.columns), series_among(dataset.columns)[:_MOST_SERIES]
    weights = None if fit.weights is None else dataset.for_every_row(fit.weights, 0)
    needed = {column.name: column for group in (columns, *series) for column in group}
    everyone = profile_of_all(list(needed.values()), ratings, len(labels), weights)
    return {
        "summed": [column for column in columns if column.name in everyone.contrasts],
        "everyone": everyone,
        "cell_of": cell_of,
        "tree": cluster_tree(fit, len(profiles)),
        "ratings": ratings,
        "curves": [curves_of(group, profiles, everyone) for group in series],
        "rules": rules_for(profiles, dataset.columns, labels),
    }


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
