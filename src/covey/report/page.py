"""Gathers what a report says, and fills the templates with it."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import jinja2
import numpy as np

from covey import __version__
from covey._types import Array
from covey.dataset import Column
from covey.drawing.flat import FlatView, rows_to_draw
from covey.drawing.palette import COLOURS, colour_of
from covey.outcome import Outcome, Study
from covey.pipeline.profiles import written
from covey.pipeline.stability import Stability, measure_stability
from covey.report.charts import Chart, point_map
from covey.report.evidence import evidence_for_k
from covey.report.examples import example_rows

# These bound the page's size, whatever the table's.
_MOST_CLUSTERS, _MOST_COLUMNS, _MOST_TREATMENTS, _MOST_POINTS = 40, 16, 300, 5000
_TYPICAL_ROWS, _OUTLIERS = 3, 10
_STABILITY_ROUNDS = 5


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("covey.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"written": written, "count": "{:,}".format, "share": _share}
    environment.globals |= {"colour_of": colour_of, "hues": len(COLOURS), "version": __version__}
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def notebook_summary(found: Study | Outcome) -> str:
    return render("notebook.html", found=found, profiles=found.profiles[:_MOST_CLUSTERS])


def report_page(study: Study, scores: dict[str, float]) -> str:
    dataset, k = study.dataset, len(study.groups.centres)
    described = [c for c in dataset.columns if c.kind in ("number", "category") or c.use]
    columns = sorted(described, key=lambda column: not column.use)[:_MOST_COLUMNS]
    with ThreadPoolExecutor(1) as pool:  # sorting the columns leaves Python free for the rest
        profiles = pool.submit(lambda: study.profiles[:_MOST_CLUSTERS])
        typical, outliers = example_rows(study, min(k, _MOST_CLUSTERS), _TYPICAL_ROWS, _OUTLIERS)
        evidence, evidence_rows = evidence_for_k(study)
    return render(
        "report.html",
        study=study,
        k=k,
        rows=len(study.labels),
        noise=int(np.count_nonzero(study.groups.labels < 0)),
        profiles=profiles.result(),
        centres=study.centres.tolist()[:_MOST_CLUSTERS] if study.is_on_globe else [],
        plain=[p.cluster for p in profiles.result() if not p.traits],
        has_lines=_lines(study) is not None,
        columns=columns,
        more_columns=len(described) - len(columns),
        treatments=study.treatments[:_MOST_TREATMENTS],
        map=map_of(study),
        typical=_examples(study, columns, np.concatenate([np.zeros(0, int), *typical])),
        outliers=_examples(study, columns, outliers),
        evidence=evidence,
        evidence_rows=evidence_rows,
        stability=_stability(study) if k > 1 else None,
        scores=scores,
    )


def _share(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def map_of(study: Study) -> Chart:
    drawn = rows_to_draw(study.groups.labels, _MOST_POINTS)
    view = FlatView.of(*study.drawn(drawn))
    logged = {column.name for column in study.dataset.columns if "log" in column.use.split()}
    x_log, y_log = (
        name in logged and bool(values.min() > 0)
        for name, values in zip((view.x_name, view.y_name), view.points.T, strict=True)
    )
    return point_map(view, study.groups.labels[drawn], (x_log, y_log))


def _lines(study: Study) -> Array | None:
    return None if (table := study.dataset.batch.table) is None else table.lines


def _examples(study: Study, columns: list[Column], rows: Array) -> list[tuple[int, int, list[str]]]:
    """Each row's number, cluster and cells. Ids, names and free text stay out of a report."""

    def cell(column: Column, row: int) -> str:
        if column.codes is not None:
            return column.levels[column.codes[row]] if column.codes[row] >= 0 else ""
        value = np.nan if column.values is None else float(column.values[row])
        return "" if np.isnan(value) else written(value, column.unit)

    lines = _lines(study)
    return [
        (
            row + 1 if lines is None else lines[row],
            int(study.labels[row]),
            [cell(c, row) for c in columns],
        )
        for row in rows
    ]


def _stability(study: Study) -> Stability:
    values, labels = study.dataset.values, study.groups.labels
    return measure_stability(values, labels, study.decision.recipe, _STABILITY_ROUNDS)
