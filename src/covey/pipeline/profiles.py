"""What sets each cluster apart, in the columns' own units and in words."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from covey._types import NOISE, Array, Floats, Labels
from covey.inputs.dataset import Dataset, Transformer
from covey.inputs.streams.parts import PIECE_VALUES
from covey.inputs.streams.sample import Draw, concatenated, draw, merged, taken
from covey.inputs.tables.column import Column
from covey.inputs.tables.table import Source
from covey.model.fit import Fit
from covey.model.model import Model
from covey.model.record import LEAST_ROWS
from covey.pipeline.labelling import Assignment, assign

Trait = tuple[float, str, str]  # its strength, in a few words, and as a sentence

_MOST_TRAITS = 4
# A trait's strength runs from 0 to 1. For a number it is how much more often a row of the cluster
# lies above another row than below, or the reverse; for a level, the difference in its share.
_WORTH_SAYING, _STRONG = 0.25, 0.85
_RANKED = 200
_DEGREES = ("latitude", "longitude")
_RARE_ROWS = 100  # drawn for each cluster that a sample has too few rows of


@dataclass(frozen=True)
class Profile:
    """One cluster: each number's median and middle half, and each category's commonest level."""

    cluster: int
    size: int
    share: float
    description: str
    traits: tuple[str, ...]
    medians: dict[str, float]
    quartiles: dict[str, tuple[float, float]]
    commonest: dict[str, tuple[str, float]]


def written(value: float, unit: str = "") -> str:
    """A number as a reader wants it: about four digits, with its sign of currency or per cent."""
    if not math.isfinite(value):
        return "no value"
    size = abs(value)
    digits = f"{size:,.0f}" if 1000 <= size < 1e15 else f"{size:.4g}"
    if unit in ("$", "£", "€", "¥", "₹") and 0.1 <= size < 1000:
        digits = f"{size:.2f}".removesuffix(".00")
    is_prefix = unit.endswith(("$", "£", "€", "¥", "₹"))
    sign, space = "-" if value < 0 else "", " " if len(unit) > 1 else ""
    return f"{sign}{unit}{digits}" if is_prefix else f"{sign}{digits}{space}{unit}"


def profiles_of(dataset: Dataset, fit: Fit, found: Assignment) -> list[Profile]:
    """Each cluster's profile. A stream is read again for any that its sample all but missed."""
    labels = dataset.for_every_row(fit.labels, NOISE)
    profiles = _profiles(dataset.columns, labels, found.sizes, found.rows)
    stream, options = dataset.stream, dataset.options
    if stream is None or options is None:
        return profiles
    if not len(rare := np.flatnonzero(fit.sizes < np.minimum(found.sizes, LEAST_ROWS))):
        return profiles
    # They count towards the overall figures too, so they must stay few beside the sample.
    size = min(_RARE_ROWS * len(rare), len(labels) // 20)
    work = partial(_draw_members, dataset.transformer, fit.model, rare, size)
    more = merged(list(stream.map(work, range(len(stream.parts)))), size).rows
    if more is None:
        return profiles
    both = dataset.preprocessor.fit_transform(concatenated([dataset.source, more]), options)
    added = assign(fit.model, fit.k, None, dataset.transformer(more)).labels
    labels = np.append(np.where(np.isin(labels, rare), NOISE, labels), added)
    fuller = _profiles(both.columns, labels, found.sizes, found.rows)
    return [fuller[at] if at in rare else profile for at, profile in enumerate(profiles)]


def _draw_members(
    transform: Transformer, model: Model, rare: Array, size: int, pieces: Iterable[Source], at: int
) -> Draw:
    def members(piece: Source) -> Array:
        labels = assign(model, len(model.label_map), None, transform(piece)).labels
        return np.flatnonzero(np.isin(labels, rare))

    found = (taken(piece, rows) for piece in pieces if len(rows := members(piece)))
    return draw(size, PIECE_VALUES, 0, found, at)


def _profiles(columns: Sequence[Column], labels: Labels, sizes: Array, total: int) -> list[Profile]:
    """The labelled rows may be a sample of the `total` that `sizes` counts."""
    k = len(sizes)
    order = np.argsort(labels.astype(np.int16) if k < 2**15 else labels, kind="stable")
    members = np.split(order, np.searchsorted(labels[order], np.arange(k)))[1:]
    profiles = [
        Profile(cluster, size, size / total, "", (), {}, {}, {})
        for cluster, size in enumerate(sizes.tolist())
    ]
    traits: list[list[Trait]] = [[] for _ in members]
    for column in columns:
        if column.codes is not None:
            found = _of_levels(column, column.codes, members, profiles)
        elif column.values is not None and column.kind == "number" and column.use not in _DEGREES:
            found = _of_numbers(column, column.values, members, profiles)
        else:
            continue
        for own, trait in zip(traits, found, strict=True):
            if trait[0] >= _WORTH_SAYING and k > 1:
                own.append(trait)
    return [_described(profile, own, k) for profile, own in zip(profiles, traits, strict=True)]


def _described(profile: Profile, traits: list[Trait], k: int) -> Profile:
    traits = sorted(traits, reverse=True)
    headline = ", ".join(short for _, short, _ in traits[:3])
    plain = "no single column stands out" if k > 1 else "the only cluster"
    told = tuple(long for _, _, long in traits[:_MOST_TRAITS])
    return replace(profile, description=headline or plain, traits=told)


def _of_numbers(
    column: Column, values: Array, members: list[Array], profiles: list[Profile]
) -> list[Trait]:
    everyone, name = _sorted_known(values), column.name
    middle, traits = _quantiles(everyone, [0.5])[0], []
    overall = written(middle, column.unit)
    for rows, profile in zip(members, profiles, strict=True):
        own = _sorted_known(values[rows])
        own = own if len(own) >= min(LEAST_ROWS, profile.size) else own[:0]
        low, median, high = _quantiles(own, [0.25, 0.5, 0.75])
        profile.medians[name], profile.quartiles[name] = median, (low, high)
        lead = _lead(own, everyone)
        side = "high" if lead > 0 else "low"
        size = f"very {side}" if abs(lead) > _STRONG else side
        typical = written(median, column.unit)
        told = f"{size.capitalize()} {name}: typically {typical}, against {overall} overall"
        is_visible = (median > middle) == (lead > 0) and typical != overall
        traits.append((abs(lead) if is_visible else 0, f"{size} {name}", told))
    return traits


def _lead(own: Floats, everyone: Floats) -> float:
    """Cliff's delta of a cluster's sorted values against the other rows'."""
    if not 0 < len(own) < len(everyone):
        return 0.0
    points = own[((np.arange(_RANKED) + 0.5) * len(own) / _RANKED).astype(int)]
    below = sum(
        np.searchsorted(everyone, points, side) - np.searchsorted(own, points, side)
        for side in ("left", "right")
    )
    return float(np.mean(below)) / (len(everyone) - len(own)) - 1


def _of_levels(
    column: Column, codes: Labels, members: list[Array], profiles: list[Profile]
) -> list[Trait]:
    def counts(codes: Labels) -> Array:
        return np.bincount(codes + 1, minlength=len(column.levels) + 1)[1:]

    everyone, traits = counts(codes), []
    for rows, profile in zip(members, profiles, strict=True):
        own = counts(codes[rows])
        shares, others = (part / max(part.sum(), 1) for part in (own, everyone - own))
        if own.max() >= min(LEAST_ROWS, profile.size) > 0:
            profile.commonest[column.name] = column.levels[own.argmax()], float(shares.max())
        best = int((shares - others).argmax())
        lead = float(shares[best] - others[best])
        # Among a few rows, some level stands out by chance.
        chance = 3 * math.sqrt(others[best] * (1 - others[best]) / max(own.sum(), 1))
        is_sure = lead > chance and others.any() and own[best] >= LEAST_ROWS
        short = f"{column.name} {'mostly' if shares[best] > 0.5 else 'often'} {column.levels[best]}"
        told = (
            f"{column.name} is {column.levels[best]} for {shares[best]:.0%}, "
            f"against {everyone[best] / everyone.sum():.0%} overall"
        )
        traits.append((lead if is_sure else 0, short, told))
    return traits


def _sorted_known(values: Array) -> Floats:
    ordered = np.sort(values.astype(np.float64, copy=False))
    return ordered[: np.searchsorted(ordered, np.nan)]


def _quantiles(ordered: Floats, shares: list[float]) -> list[float]:
    if not len(ordered):
        return [math.nan] * len(shares)
    places = [share * (len(ordered) - 1) for share in shares]
    ends = [(ordered[math.floor(at)], ordered[math.ceil(at)], at % 1) for at in places]
    return [float(low + (high - low) * part) for low, high, part in ends]
