"""What sets each cluster apart, in the columns' own units and in words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from covey._types import Array, Floats, Labels
from covey.inputs.tables.column import Column
from covey.model.record import LEAST_ROWS

_MOST_TRAITS = 4
# A trait's strength runs from 0 to 1. For a number it is how much more often a row of the cluster
# lies above another row than below, or the reverse; for a level, the difference in its share.
_WORTH_SAYING, _STRONG = 0.25, 0.85
_RANKED = 200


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
    return "-" * (value < 0) + (
        unit + digits if is_prefix else digits + " " * (len(unit) > 1) + unit
    )


def find_profiles(
    columns: Sequence[Column], labels: Labels, sizes: Array, total: int
) -> list[Profile]:
    """The labelled rows may be a sample of the `total` that `sizes` counts."""
    k = len(sizes)
    order = np.argsort(labels.astype(np.int16) if k < 2**15 else labels, kind="stable")
    members = np.split(order, np.searchsorted(labels[order], np.arange(k)))[1:]
    profiles = [
        Profile(cluster, size, size / total, "", (), {}, {}, {})
        for cluster, size in enumerate(sizes.tolist())
    ]
    traits: list[list[tuple[float, str, str]]] = [[] for _ in members]
    for column in columns:
        if column.codes is not None:
            found = _of_levels(column, column.codes, members, profiles)
        elif (
            column.values is not None
            and column.kind == "number"
            and column.use not in ("latitude", "longitude")
        ):
            found = _of_numbers(column, column.values, members, profiles)
        else:
            continue
        for own, trait in zip(traits, found, strict=True):
            own += [trait] if trait[0] >= _WORTH_SAYING and k > 1 else []
    return [
        _described(p, sorted(own, reverse=True), k) for p, own in zip(profiles, traits, strict=True)
    ]


def _described(profile: Profile, traits: list[tuple[float, str, str]], k: int) -> Profile:
    headline = ", ".join(short for _, short, _ in traits[:3])
    plain = "no single column stands out" if k > 1 else "the only cluster"
    description = headline or plain
    told = tuple(long for _, _, long in traits[:_MOST_TRAITS])
    return replace(profile, description=description, traits=told)


def _of_numbers(
    column: Column, values: Array, members: list[Array], profiles: list[Profile]
) -> list[tuple[float, str, str]]:
    everyone, name = _sorted_known(values), column.name
    overall, traits = written(_quantiles(everyone, [0.5])[0], column.unit), []
    for rows, profile in zip(members, profiles, strict=True):
        own = _sorted_known(values[rows])
        own = own if len(own) >= min(LEAST_ROWS, len(rows)) else own[:0]
        low, median, high = _quantiles(own, [0.25, 0.5, 0.75])
        profile.medians[name], profile.quartiles[name] = median, (low, high)
        lead = _lead(own, everyone)
        size = "very " * (abs(lead) > _STRONG) + ("high" if lead > 0 else "low")
        typical = written(median, column.unit)
        told = f"{size.capitalize()} {name}: typically {typical}, against {overall} overall"
        is_above = (median > _quantiles(everyone, [0.5])[0]) == (lead > 0)
        traits.append((abs(lead) * (is_above and typical != overall), f"{size} {name}", told))
    return traits


def _lead(own: Floats, everyone: Floats) -> float:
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
) -> list[tuple[float, str, str]]:
    def counts(codes: Labels) -> Array:
        return np.bincount(codes + 1, minlength=len(column.levels) + 1)[1:]

    everyone, traits = counts(codes), []
    for rows, profile in zip(members, profiles, strict=True):
        own = counts(codes[rows])
        shares, others = (part / max(part.sum(), 1) for part in (own, everyone - own))
        if own.max() >= min(LEAST_ROWS, len(rows)) > 0:
            profile.commonest[column.name] = column.levels[own.argmax()], float(shares.max())
        best = int((shares - others).argmax())
        # Among a few rows, some level stands out by chance.
        is_sure = (shares - others)[best] > 3 * math.sqrt(
            others[best] * (1 - others[best]) / max(own.sum(), 1)
        )
        short = f"{column.name} {'mostly' if shares[best] > 0.5 else 'often'} {column.levels[best]}"
        told = (
            f"{column.name} is {column.levels[best]} for {shares[best]:.0%}, "
            f"against {everyone[best] / everyone.sum():.0%} overall"
        )
        strength = float((shares - others)[best]) * (
            is_sure and others.any() and own[best] >= LEAST_ROWS
        )
        traits.append((strength, short, told))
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
