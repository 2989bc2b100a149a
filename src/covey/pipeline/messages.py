"""The lines of a result's summary."""

import math
from collections.abc import Sequence

from covey.inputs.dataset import Dataset
from covey.methods import method_named
from covey.methods.base import ChunkedMethod
from covey.model.fit import Fit, weighted_shares
from covey.pipeline.labelling import Assignment
from covey.pipeline.profiles import written
from covey.pipeline.value import Value

_MOST_SHOWN = 12


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def value_lines(values: Sequence[Value | None]) -> list[str]:
    """The clusters' totals, means and shares of the `value` column, if there is one."""
    if not (some := next(filter(None, values), None)):
        return []
    figures = {
        "Totals": [written(value.total, some.unit) if value else "-" for value in values],
        "Means": [written(value.mean, some.unit) if value else "-" for value in values],
        "Shares": [f"{v.share:.1%}" if v and math.isfinite(v.share) else "-" for v in values],
    }
    return [f"{kind} of {some.column}: {first_few(cells)}" for kind, cells in figures.items()]


def first_few(texts: list[str]) -> str:
    return ", ".join([*texts[:_MOST_SHOWN], "..."] if len(texts) > _MOST_SHOWN else texts)


def describe_fit(dataset: Dataset, fit: Fit, found: Assignment) -> tuple[str, ...]:
    noun, method = dataset.preprocessor.noun, method_named(fit.params.method)
    rows, is_sample = counted(found.rows, noun), len(dataset.values) < found.rows
    finding = f"{counted(fit.k, 'cluster')} in {rows}, by {fit.method}. Verdict: {fit.verdict}."
    lines = [f"No groups found in {rows}." if fit.is_one_cloud else finding, fit.reason]
    if is_sample and method.needs_every_row:
        lines.append(
            f"{method.title} needs its rows in memory, so it ran on a sample of "
            f"{len(fit.values):,}, with any count of rows scaled to that. All are labelled."
        )
    elif is_sample or fit.judged_rows < len(fit.values):
        is_fitted = isinstance(method, ChunkedMethod) and fit.k > 1
        done = "fitted and labelled" if is_fitted else "labelled"
        lines.append(
            f"The structure was judged on a sample of {fit.judged_rows:,}; every {noun} is {done}."
        )
    if fit.facts.get("is_approximate"):
        lines.append(f"With so many {noun}s, the search for each one's neighbours was approximate.")
    if kept := fit.facts.get("variance_kept"):
        lines.append(f"The principal components keep {kept:.1%} of the variance.")
    if not is_sample and (count := len(dataset.incomplete_rows)):
        lines.append(f"Rows with missing values, placed by what they have: {count:,}.")
    if fit.weights is not None and fit.k > 1:
        shares = [f"{share:.1%}" for share in weighted_shares(fit.labels, fit.k, fit.weights)]
        lines.append(f"Rows are weighted. The clusters' shares of the weight: {first_few(shares)}.")
    if not fit.params.noise and not is_sample and (count := int((found.confidence == 0).sum())):
        lines.append(f"Noise put in the nearest cluster, with a confidence of 0: {count:,}.")
    return (*lines, *_outside(found, noun))


def alternative_lines(differences: dict[int, str]) -> list[str]:
    return [f"Another answer, with `alternative={n}`: {line}." for n, line in differences.items()]


def describe_prediction(found: Assignment, noun: str) -> tuple[str, ...]:
    placed = counted(int(found.sizes.sum()), noun)
    return (f"Placed {placed} in {counted(len(found.sizes), 'cluster')}.", *_outside(found, noun))


def _outside(found: Assignment, noun: str) -> list[str]:
    lines = []
    if noise := found.noise:
        lines.append(f"Noise, labelled -1: {noise:,} of the {noun}s ({noise / found.rows:.1%}).")
    if found.unlabelled:
        lines.append(
            f"{noun.capitalize()}s with nothing usable, left without a label: {found.unlabelled:,}."
        )
    return lines
