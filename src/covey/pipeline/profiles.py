"""What sets each cluster apart, in the columns' own units and in words."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from covey._types import NOISE, Array, Floats, Labels
from covey.inputs.dataset import Dataset, Transformer
from covey.inputs.streams.parts import PIECE_VALUES
from covey.inputs.streams.sample import Draw, concatenated, draw, merged, taken
from covey.inputs.tables.column import Column
from covey.inputs.tables.table import Source
from covey.model.fit import Fit, weighted_shares
from covey.model.model import Model
from covey.model.record import LEAST_ROWS
from covey.pipeline.distribution import Distribution
from covey.pipeline.labelling import Assignment, assign
from covey.pipeline.ratings import Rating, agreement, ratings_among
from covey.pipeline.series import of_series, series_among
from covey.pipeline.traits import WORTH_SAYING, Trait, as_sentence, degree
from covey.pipeline.value import Value
from covey.pipeline.words import distinctive_words

_MOST_TRAITS, _NAMING_WORDS, _LONGEST_NAME = 4, 4, 60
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
    words: dict[str, int] = field(default_factory=dict)  # of texts: how many of them have each
    contrasts: dict[str, float] = field(default_factory=dict)  # with the other rows, from -1 to 1
    agreeing: dict[str, float] = field(default_factory=dict)  # of ratings: the share who agree
    value: Value | None = None  # if a `value` column was named
    given_name: str = ""  # by the user

    @property
    def name(self) -> str:
        """The given name, the description in short, or else the cluster's number."""
        if self.given_name:
            return self.given_name
        if not self.traits:
            return f"cluster {self.cluster}"
        return textwrap.shorten(self.description, _LONGEST_NAME, placeholder="...")

    @property
    def most_telling(self) -> list[str]:
        """The columns, from the one that most sets the cluster apart."""
        return sorted(self.contrasts, key=lambda name: -abs(self.contrasts[name]))

    def with_words(self, words: dict[str, int]) -> "Profile":
        """The profile of a cluster of texts that these words set apart."""
        traits = (f"Distinctive words: {', '.join(words)}",) if words else ()
        description = ", ".join(list(words)[:_NAMING_WORDS]) or "no word stands out"
        return replace(self, description=description, traits=traits, words=words)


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
    weights = None if fit.weights is None else dataset.for_every_row(fit.weights, 0)
    profiles = _profiles(dataset.columns, labels, found.sizes, found.rows, weights)
    if dataset.texts is not None and fit.k > 1:
        words = distinctive_words(dataset.texts, labels, len(profiles))
        return list(map(Profile.with_words, profiles, words))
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


def profile_of_all(
    columns: Sequence[Column], ratings: dict[str, Rating], count: int, weights: Floats | None
) -> Profile:
    """The profile of all `count` rows as one cluster."""
    labels = np.zeros(count, np.int32)
    return _profiles(columns, labels, np.array([count]), count, weights, ratings)[0]


def _draw_members(
    transform: Transformer, model: Model, rare: Array, size: int, pieces: Iterable[Source], at: int
) -> Draw:
    def members(piece: Source) -> Array:
        labels = assign(model, len(model.label_map), None, transform(piece)).labels
        return np.flatnonzero(np.isin(labels, rare))

    found = (taken(piece, rows) for piece in pieces if len(rows := members(piece)))
    return draw(size, PIECE_VALUES, 0, found, at)


def _profiles(
    columns: Sequence[Column],
    labels: Labels,
    sizes: Array,
    total: int,
    weights: Floats | None = None,
    ratings: dict[str, Rating] | None = None,
) -> list[Profile]:
    """The labelled rows may be a sample of the `total` that `sizes` counts."""
    k = len(sizes)
    order = np.argsort(labels.astype(np.int16) if k < 2**15 else labels, kind="stable")
    members = np.split(order, np.searchsorted(labels[order], np.arange(k)))[1:]
    shares = sizes / total if weights is None else weighted_shares(labels, k, weights)
    profiles = [
        Profile(cluster, size, float(shares[cluster]), "", (), {}, {}, {})
        for cluster, size in enumerate(sizes.tolist())
    ]
    ratings = ratings_among(columns) if ratings is None else ratings
    by_column: dict[str, list[Trait]] = {}
    for column in columns:
        if column.codes is not None:
            found = _of_levels(column, column.codes, weights, members, profiles)
        elif column.period and column.kind == "number":
            found = _of_cycle(column, weights, members, profiles)
        elif column.values is not None and column.kind == "number" and column.use not in _DEGREES:
            found = _of_numbers(column, column.values, weights, members, profiles)
        else:
            continue
        if column.name in ratings:
            found = _of_rating(ratings[column.name], weights, members, profiles)
        by_column[column.name] = found
    series = [[column.name for column in group] for group in series_among(columns)]
    series = [names for names in series if not ratings.keys() & names]
    return [
        _described(p, {name: found[p.cluster] for name, found in by_column.items()}, series, k)
        for p in profiles
    ]


def _described(
    profile: Profile, by_column: dict[str, Trait], series: list[list[str]], k: int
) -> Profile:
    traits = []
    for names in series:
        medians = np.array([profile.medians[name] for name in names])
        contrasts = np.array([profile.contrasts[name] for name in names])
        traits += of_series(names, medians, contrasts, [by_column.pop(name) for name in names])
    traits += by_column.values()
    traits = sorted((t for t in traits if t.strength >= WORTH_SAYING and k > 1), reverse=True)
    headline = ", ".join(trait.short for trait in traits[:3])
    plain = "no single column stands out" if k > 1 else "the only cluster"
    told = tuple(trait.sentence for trait in traits[:_MOST_TRAITS])
    return replace(profile, description=headline or plain, traits=told)


def _of_rating(
    rating: Rating, weights: Floats | None, members: list[Array], profiles: list[Profile]
) -> list[Trait]:
    found = agreement(rating, weights, members)
    for profile, (share, contrast, _) in zip(profiles, found, strict=True):
        profile.contrasts[rating.column.name] = round(contrast, 3)
        if math.isfinite(share):
            profile.agreeing[rating.column.name] = share
    return [trait for _, _, trait in found]


def _of_numbers(
    column: Column,
    values: Array,
    weights: Floats | None,
    members: list[Array],
    profiles: list[Profile],
) -> list[Trait]:
    everyone, name = Distribution(values, weights), column.name
    traits = []
    for rows, profile in zip(members, profiles, strict=True):
        own = _among(values, weights, rows, profile)
        low, median, high = own.quantiles(np.array([0.25, 0.5, 0.75])).tolist()
        profile.medians[name], profile.quartiles[name] = median, (low, high)
        lead = _lead(own, everyone)
        profile.contrasts[name] = round(lead, 3)
        if abs(lead) < WORTH_SAYING:
            traits.append(Trait(0))
            continue
        others, typical = everyone.median_without(own), written(median, column.unit)
        elsewhere = written(others, column.unit)
        is_visible = (median > others) == (lead > 0) and typical != elsewhere
        short, figures = f"{degree(lead)} {name}", f"typically {typical}"
        if len(everyone.values) - len(own.values) >= LEAST_ROWS:  # fewer would give a row away
            figures += f", against {elsewhere} in the other rows"
        strength = abs(lead) if is_visible else 0
        traits.append(Trait(strength, short, as_sentence(short, figures), figures))
    return traits


def _of_cycle(
    column: Column, weights: Floats | None, members: list[Array], profiles: list[Profile]
) -> list[Trait]:
    """As `_of_numbers`, with the circle cut opposite each cluster's own mean."""
    name, values, period, start = (
        column.name,
        np.asarray(column.values),
        column.period,
        column.start,
    )
    turns, traits = np.exp(1j * math.tau / period * values), []
    for rows, profile in zip(members, profiles, strict=True):
        cut = np.angle(-np.nansum(turns[rows])) / math.tau * period
        unwound = values - period * np.floor((values - cut) / period)
        quartiles = _among(unwound, weights, rows, profile).quantiles(np.array([0.25, 0.5, 0.75]))
        low, median, high = ((quartiles - start) % period + start).tolist()
        profile.medians[name], profile.quartiles[name] = median, (low, high)
        offsets = np.abs(unwound - quartiles[1])
        nearness = -_lead(_among(offsets, weights, rows, profile), Distribution(offsets, weights))
        short = f"{name} around {written(median)}"
        told = f"{short}: half are from {written(low)} to {written(high)}"
        profile.contrasts[name] = round(max(nearness, 0), 3)
        traits.append(Trait(nearness, short, told))
    return traits


def _among(values: Array, weights: Floats | None, rows: Array, profile: Profile) -> Distribution:
    """A cluster's values, or none if they are so few that they would give a row away."""
    own = Distribution(values[rows], None if weights is None else weights[rows])
    return (
        own if len(own.values) >= min(LEAST_ROWS, profile.size) else Distribution(values[:0], None)
    )


def _lead(own: Distribution, everyone: Distribution) -> float:
    """Cliff's delta of a cluster's values against the other rows'."""
    if not 0 < len(own.values) < len(everyone.values) or own.total >= everyone.total:
        return 0.0
    points = own.ranked((np.arange(_RANKED) + 0.5) / _RANKED)
    below = everyone.midranks(points) - own.midranks(points)
    return 2 * float(np.mean(below)) / (everyone.total - own.total) - 1


def _of_levels(
    column: Column,
    codes: Labels,
    weights: Floats | None,
    members: list[Array],
    profiles: list[Profile],
) -> list[Trait]:
    def totals(rows: Array | slice, weights: Floats | None) -> Array:
        own = None if weights is None else weights[rows]
        return np.bincount(codes[rows] + 1, own, len(column.levels) + 1)[1:]

    everyone, traits = totals(slice(None), weights), []
    for rows, profile in zip(members, profiles, strict=True):
        own, counts = totals(rows, weights), totals(rows, None)
        shares, others = (part / (part.sum() or 1) for part in (own, (everyone - own).clip(0)))
        if counts[own.argmax()] >= min(LEAST_ROWS, profile.size) > 0:
            profile.commonest[column.name] = column.levels[own.argmax()], float(shares.max())
        leads = shares - others if others.any() else np.zeros(len(shares))
        profile.contrasts[column.name] = round(float(leads[own.argmax()]), 3)
        best = int(leads.argmax())
        lead = float(leads[best])
        # Among a few rows, some level stands out by chance.
        chance = 3 * math.sqrt(others[best] * (1 - others[best]) / max(counts.sum(), 1))
        is_sure = lead > chance and counts[best] >= LEAST_ROWS
        short = f"{column.name} {'mostly' if shares[best] > 0.5 else 'often'} {column.levels[best]}"
        told = (
            f"{column.name} is {column.levels[best]} for {shares[best]:.0%}, "
            f"against {others[best]:.0%} of the other rows"
        )
        traits.append(Trait(lead if is_sure else 0, short, told))
    return traits
