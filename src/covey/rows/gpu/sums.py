"""Each cluster's totals, kept up from the rows that changed cluster.

Sums are in fixed point, so they have the same bits in whatever order the rows arrive, and a row
that leaves takes away exactly what it brought. A sum has as many 64-bit limbs as its finest cluster
needs. Rows count as offsets from an anchor, which moves if it gets far from its cluster.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl

from covey._types import Floats, Mask
from covey.rows.gpu.array import GpuArray
from covey.rows.gpu.matrix import Matrix, list_places, read_rows, read_weights
from covey.rows.protocols import Totals
from covey.rows.units import exponent

# A limb of a record holds four tallies, and then the weighted offsets. The tallies are the weight,
# the weighted squares, and the number of rows that gave to each of these.
_TALLIES = tl.constexpr(4)
_FIRST_LIMBS = 2
_LEAST_BITS = 45  # of the average row's weight and square
_CANCELLATION_LIMIT = 1e5  # the squares about the anchor, over those about the mean
_MOST_RECOUNTS = 64  # each gains many digits, so this spans float64
_RECORDS = 4096  # copies of few clusters' records keep their rows from queueing
_BLOCK_ROWS, _TILE_VALUES = 1024, 1024


class _Ledger(NamedTuple):
    records: Any  # copies x clusters x limbs x width
    anchors: Any
    scales: Any  # for each place of a limb, from its value to the first limb's integers
    copies: int
    clusters: int
    limbs: int
    width: int
    bits: int


class _Moves(NamedTuple):
    rows: Any
    targets: Any  # the cluster that a row joins, or the complement of the one that it leaves
    length: Any


class RunningSums:
    def __init__(self, rows: GpuArray, centres: Any) -> None:
        self._rows = rows
        self._counted = rows.empty(rows.count, dtype=torch.int32).fill_(-1)
        moved = rows.empty(2 * rows.count, dtype=torch.int32)
        self._moves = _Moves(moved, torch.empty_like(moved), rows.zeros(1, dtype=torch.int64))
        low, high = rows.sent(np.stack([rows.low, rows.high]))
        anchors = self._representable(centres.clamp(low, high))
        clusters, width = len(centres), _TALLIES.value + 4 * triton.cdiv(rows.columns, 4)
        copies = min(max(_RECORDS // clusters, 1), _TILE_VALUES // rows.column_step)
        records = rows.zeros(copies, clusters, _FIRST_LIMBS, width, dtype=torch.int64)
        bits = 61 - rows.count.bit_length()
        scales = rows.sent(_scales(rows, bits))
        self._ledger = _Ledger(
            records, anchors, scales, copies, clusters, _FIRST_LIMBS, width, bits
        )

    def totals(self, labels: Any, centres: Any) -> Totals:
        for _ in range(_MOST_RECOUNTS):
            self._count(labels)
            means, (weights, scatters, inertias, squares, fineness) = self._summaries(centres)
            if fineness.min() < 2.0 ** (_LEAST_BITS - self._ledger.bits * (self._ledger.limbs - 1)):
                self._double_limbs()
            elif not self._move_anchors(squares > _CANCELLATION_LIMIT * scatters, means):
                break
        return Totals(weights, means, scatters, float(inertias.sum()))

    def _count(self, labels: Any) -> None:
        rows, moves = self._rows, self._moves
        grid = triton.cdiv(rows.count, _BLOCK_ROWS)
        rows.launch(_list_moves, grid, labels, self._counted, rows.count, moves, ROWS=_BLOCK_ROWS)
        tile = {"ROWS": _TILE_VALUES // rows.column_step // 2, "STEP": rows.column_step}
        rows.launch(_apply_moves, 2 * rows.programs, rows.matrix, moves, self._ledger, **tile)

    def _summaries(self, centres: Any) -> tuple[Floats, Floats]:
        rows, (clusters, columns) = self._rows, centres.shape
        found = rows.empty(clusters * (columns + 5))
        arguments = self._ledger, centres, columns, found, self._moves.length
        tile = {"COPIES": triton.next_power_of_2(self._ledger.copies), "STEP": rows.column_step}
        rows.launch(_summarise, clusters, *arguments, **tile)
        fetched, split = rows.fetched(found), clusters * columns
        return fetched[:split].reshape(clusters, columns), fetched[split:].reshape(-1, clusters)

    def _double_limbs(self) -> None:
        old = self._ledger
        records = old.records.new_zeros(old.copies, old.clusters, 2 * old.limbs, old.width)
        self._ledger = old._replace(records=records, limbs=2 * old.limbs)
        self._counted.fill_(-1)

    def _move_anchors(self, worn: Mask, means: Floats) -> bool:
        """Anchors these clusters at their means, to be counted afresh. False if none moves."""
        if not worn.any():
            return False
        rows, old = self._rows, self._ledger.anchors
        new = self._representable(rows.sent(means))
        new[new.abs() < 2.0**-48 * old.abs()] = 0  # or rows at 0 would be approached for ever
        moved = rows.sent(worn) & (new != old).any(dim=1)
        old.copy_(torch.where(moved[:, None], new, old))
        self._ledger.records.masked_fill_(moved[:, None, None], 0)
        self._counted.masked_fill_(moved[self._counted], -1)
        return bool(moved.any())

    def _representable(self, points: Any) -> Any:
        """Points as short as the rows, whose offsets then seldom reach a second limb."""
        is_short = self._rows.matrix.cells.itemsize < 8 and not self._rows.on_sphere
        return points.float().nan_to_num().double() if is_short else points


def _scales(rows: GpuArray, bits: int) -> Floats:
    """Powers of two that bring the most that one row can give up to 2**bits."""
    ranges = rows.high - rows.low
    heaviest = 1.0 if rows.given_weights is None else float(rows.given_weights.max())
    squares = 2 * exponent(math.hypot(*ranges))
    shifts = bits - exponent(heaviest) - np.concatenate([[0, squares], np.frexp(ranges)[1]])
    return np.insert(np.ldexp(1.0, np.minimum(shifts, 1023)), 2, [1, 1])


@triton.jit
def _list_moves(
    labels: tl.tensor, counted: tl.tensor, count: int, moves: _Moves, ROWS: tl.constexpr
) -> None:
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    new = tl.load(labels + rows, rows < count, 0)
    old = tl.load(counted + rows, rows < count, 0)
    joins, leaves = new != old, (new != old) & (old >= 0)
    places = list_places(moves.length, joins.to(tl.int32) + leaves.to(tl.int32))
    tl.store(moves.rows + places, rows, joins)
    tl.store(moves.targets + places, new, joins)
    tl.store(moves.rows + places - 1, rows, leaves)
    tl.store(moves.targets + places - 1, ~old, leaves)
    tl.store(counted + rows, new, joins)


@triton.jit
def _radix(ledger: _Ledger) -> tl.tensor:
    return (tl.full([1], 1, tl.int64) << ledger.bits).to(tl.float64)


@triton.jit
def _deposit(
    ledger: _Ledger, records: tl.tensor, places: tl.tensor, values: tl.tensor, wanted: tl.tensor
) -> None:
    """Adds values to records. Limbs are cut towards zero, so a negated value undoes the first."""
    rest = values * tl.load(ledger.scales + places, wanted, 0)
    for limb in range(ledger.limbs):
        whole = rest.to(tl.int64)
        targets = records[:, None] + limb * ledger.width + places
        tl.atomic_add(targets, whole, whole != 0, sem="relaxed")
        rest = (rest - whole.to(tl.float64)) * _radix(ledger)


@triton.jit
def _apply_moves(
    matrix: Matrix, moves: _Moves, ledger: _Ledger, ROWS: tl.constexpr, STEP: tl.constexpr
) -> None:
    length = tl.load(moves.length)
    for tile in range(tl.program_id(0), tl.cdiv(length, ROWS), tl.num_programs(0)):
        places = tile * ROWS + tl.arange(0, ROWS).to(tl.int64)
        present = places < length
        rows = tl.load(moves.rows + places, present, 0).to(tl.int64)
        targets = tl.load(moves.targets + places, present, 0)
        clusters = tl.where(targets < 0, ~targets, targets).to(tl.int64)
        signs = tl.where(targets < 0, -1, 1).to(tl.float64)
        weights = read_weights(matrix, rows, present)
        copies = (rows.to(tl.int32) % ledger.copies).to(tl.int64)
        records = ledger.records + (copies * ledger.clusters + clusters) * (
            ledger.limbs * ledger.width
        )
        squares = tl.zeros([ROWS, STEP], tl.float64)
        for first in range(0, matrix.columns, STEP):
            columns = first + tl.arange(0, STEP)[None, :]
            inside = columns < matrix.columns
            anchors = ledger.anchors + clusters[:, None] * matrix.columns + columns
            values = read_rows(matrix, rows[:, None], columns, present[:, None])
            offsets = values - tl.load(anchors, inside, 0)
            squares += offsets * offsets
            _deposit(
                ledger, records, columns + _TALLIES, offsets * (signs * weights)[:, None], inside
            )
        kinds = tl.arange(0, _TALLIES)[None, :]
        parts = tl.where(kinds % 2 == 0, 1, tl.sum(squares, 1)[:, None]) * weights[:, None]
        tallies = tl.where(kinds < 2, parts, (parts > 0).to(tl.float64))
        _deposit(ledger, records, kinds, tallies * signs[:, None], kinds < _TALLIES)


@triton.jit
def _balance(
    ledger: _Ledger, cluster: tl.tensor, places: tl.tensor, wanted: tl.tensor, COPIES: tl.constexpr
) -> tl.tensor:
    """A cluster's sums over all copies, in the units of the first limb."""
    copies = tl.arange(0, COPIES)[:, None]
    records = ledger.records + (copies * ledger.clusters + cluster) * (ledger.limbs * ledger.width)
    total = tl.zeros(places.shape, tl.float64)
    for back in range(ledger.limbs):
        limbs = records + (ledger.limbs - 1 - back) * ledger.width + places[None, :]
        wholes = tl.load(limbs, (copies < ledger.copies) & wanted[None, :], 0)
        total = total / _radix(ledger) + tl.sum(wholes, 0).to(tl.float64)
    return total


@triton.jit
def _summarise(
    ledger: _Ledger,
    centres: tl.tensor,
    width: int,
    found: tl.tensor,
    moves: tl.tensor,
    COPIES: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """Writes the means, then a line each of weights, scatters, inertias, squares and fineness.

    Fineness is the lesser of the average row's weight and square, in the first limb's units.
    """
    cluster = tl.program_id(0).to(tl.int64)
    kinds = tl.arange(0, _TALLIES)
    raw = _balance(ledger, cluster, kinds, kinds < _TALLIES, COPIES)
    givers = _balance(ledger, cluster, kinds | 2, kinds < _TALLIES, COPIES)
    fineness = tl.min(tl.where((kinds < 2) & (givers > 0), raw / givers, float("inf")))
    tallies = raw / tl.load(ledger.scales + kinds)
    weight = tl.sum(tl.where(kinds == 0, tallies, 0))
    squares = tl.sum(tl.where(kinds == 1, tallies, 0))

    explained = tl.zeros([STEP], tl.float64)
    apart = tl.zeros([STEP], tl.float64)
    divisor = tl.where(weight > 0, weight, 1) + tl.zeros([STEP], tl.float64)
    for first in range(0, width, STEP):
        columns = first + tl.arange(0, STEP)
        inside = columns < width
        sums = _balance(ledger, cluster, columns + _TALLIES, inside, COPIES)
        sums /= tl.load(ledger.scales + _TALLIES + columns, inside, 1)
        centre = tl.load(centres + cluster * width + columns, inside, 0)
        anchor = tl.load(ledger.anchors + cluster * width + columns, inside, 0)
        anchor = tl.where(weight > 0, anchor, centre)
        shift = sums / divisor
        explained += sums * shift
        apart += (anchor - centre + shift) * (anchor - centre + shift)
        # Integers add up exactly, and then one division gives the very mean of the plain formula.
        whole = anchor * divisor + sums
        is_exact = (tl.floor(anchor) == anchor) & (tl.floor(sums) == sums)
        is_exact &= (tl.floor(divisor) == divisor) & (tl.abs(whole) < 2.0**51)
        mean = tl.where(is_exact, whole / divisor, anchor + shift)
        tl.store(found + cluster * width + columns, mean, inside)

    scatter = tl.maximum(squares - tl.sum(explained), 0)
    lines = found + tl.num_programs(0).to(tl.int64) * width + cluster
    tl.store(lines, weight)
    tl.store(lines + ledger.clusters, scatter)
    tl.store(lines + 2 * ledger.clusters, scatter + weight * tl.sum(apart))
    tl.store(lines + 3 * ledger.clusters, squares)
    tl.store(lines + 4 * ledger.clusters, fineness)
    tl.store(moves, 0)
