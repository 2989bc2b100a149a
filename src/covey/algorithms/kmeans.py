"""k-means: seed, descend, escape local optima, and keep the best of several runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Literal, cast

import numpy as np

from covey import _core
from covey._types import Floats, Labels
from covey.algorithms.lloyd import Lloyd, State, mean_variance, shift
from covey.algorithms.seeding import greedy_plus_plus, oversampled, random_rows
from covey.algorithms.swaps import SwapPlanner
from covey.rows.local import LocalRows
from covey.rows.protocols import KMeansRows, Sampling, Seeding

Start = Literal["k-means++", "random"] | Callable[[], Floats]
_OnStep = Callable[[int, State], None]

_WORTH_MERGING = 5  # copies of the average row
_MOST_FAILURES = 3
_TRIAL_STEPS = 30
# Before swaps are planned, Lloyd runs until a step gains less than this share of one cluster's
# inertia. A swap is kept but counts as a failure if it gains less than the second share.
_ROUGHLY_SETTLED, _WORTHWHILE = 0.02, 0.06
# Single-row moves come one after another, and matter where clusters are so small that one row can
# pull a centre. With larger ones they are made only where they cost next to nothing.
_POLISH_ROWS, _SMALL_CLUSTER = 2000, 50
_POLISH_WORK, _SLIGHT_WORK = 2**23, 2**18
_POLISH_SWEEPS = 80


@dataclass(frozen=True)
class Watcher:
    """What to call as a fit goes on: with the seeds so far; with run, iteration and state.

    Iteration 0 is the start.
    """

    on_seed: Callable[[int], None] | None = None
    on_step: Callable[[int, int, State], None] | None = None


@dataclass(frozen=True)
class KMeansFit:
    """A result, in the rows' working units. `history` has the inertia after each iteration."""

    centres: Floats
    labels: Labels
    weights: Floats
    history: Floats

    @property
    def inertia(self) -> float:
        return float(self.history[-1])


def fit_kmeans(
    rows: KMeansRows,
    clusters: int,
    rng: np.random.Generator | None,
    *,
    start: Start = "k-means++",
    runs: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    refine: bool = True,
    watcher: Watcher | None = None,
) -> KMeansFit:
    """The run with the lowest inertia. `start` names a seeding, or gives centres.

    Only seeding and refinement need `rng`.
    """
    watcher = watcher or Watcher()
    merged = rows.compacted(_WORTH_MERGING) if isinstance(rows, LocalRows) else None
    rows = merged or rows
    best: tuple[State, list[float]] | None = None
    for index in range(runs):
        run = None  # frees the last run's caches before seeding makes its own
        centres = start() if callable(start) else _seeds(rows, clusters, start, rng, watcher)
        on_step = partial(watcher.on_step, index) if watcher.on_step else None
        run = _Run(rows, centres, max_iter, on_step)
        if refine:
            assert rng is not None
            run.refine(rng, tol)
        else:
            run.descend(tol)
        # The same clusters in another order differ only by rounding, which must not choose.
        if best is None or run.state.inertia < best[0].inertia * (1 - 1e-12):
            best = run.state, run.history

    assert best is not None
    assert run is not None
    state, history = best
    run.lloyd.partition.move_to(state.centres)
    labels = merged.expanded(run.lloyd.partition.labels) if merged else run.lloyd.partition.labels
    return KMeansFit(state.centres, labels, state.totals.weights, np.array(history))


def _seeds(
    rows: KMeansRows, clusters: int, start: str, rng: np.random.Generator | None, watcher: Watcher
) -> Floats:
    assert rng is not None
    if rows.is_remote:
        few = oversampled(cast(Sampling, rows), clusters, rng)
        if start == "random" or few.count <= clusters:
            return few.units.from_working(_seeds(few, clusters, start, rng, watcher))
        return few.units.from_working(fit_kmeans(few, clusters, rng).centres)
    if start == "random":
        return random_rows(cast(Seeding, rows), clusters, rng)
    return greedy_plus_plus(cast(Seeding, rows), clusters, rng, watcher.on_seed)


class _Run:
    """One descent from one start. Only states that improve on the last count as iterations."""

    def __init__(
        self, rows: KMeansRows, centres: Floats, max_iter: int, on_step: _OnStep | None
    ) -> None:
        self._rows = rows
        self._max_iter = max_iter
        self._on_step = on_step
        self.lloyd = Lloyd(rows.partition(len(centres)), rows.on_sphere)
        self.state = self.lloyd.start(centres)
        self.history: list[float] = []
        if on_step:
            on_step(0, self.state)

    @property
    def _steps_left(self) -> int:
        return self._max_iter - len(self.history)

    def _accept(self, state: State) -> None:
        self.state = state
        self.history.append(state.inertia)
        if self._on_step:
            self._on_step(len(self.history), state)

    def descend(self, tol: float) -> None:
        """Lloyd's steps until the centres move less than `tol` of the columns' variance."""
        small_shift = tol and tol * mean_variance(self.state.totals)
        for state in islice(self.lloyd.steps(self.state), self._steps_left):
            last = self.state
            self._accept(state)
            # Distant groups inflate the variance, so the inertia must have levelled off too.
            is_level = tol and last.inertia - state.inertia <= 10 * tol * state.inertia
            if is_level and shift(last, state) <= small_shift:
                return

    def refine(self, rng: np.random.Generator, tol: float) -> None:
        clusters = len(self.state.centres)
        # Some steps are kept back, so that the swaps cannot use them all.
        kept_back = self._max_iter // 4
        self._settle_roughly(kept_back)
        if clusters > 1 and self._steps_left > kept_back and self.state.totals.weights.all():
            planner = SwapPlanner(self.lloyd.partition, (clusters, self._rows.columns), rng)
            worthwhile = _WORTHWHILE / min(clusters, 300)
            failures, studied = 0, None
            while failures < _MOST_FAILURES and self._steps_left > kept_back:
                if studied is not self.state:
                    planner.study((studied := self.state).totals)
                swaps = planner.next_swaps()
                if not swaps:
                    break
                before = self.state.inertia
                if self._try(planner.centres_after(swaps)):
                    self._settle_roughly(kept_back)
                failures = 0 if self.state.inertia < before * (1 - worthwhile) else failures + 1
        self._polish()
        self.descend(tol)

    def _settle_roughly(self, kept_back: int) -> None:
        share = _ROUGHLY_SETTLED / min(len(self.state.centres), 100)
        for state in islice(self.lloyd.steps(self.state), max(self._steps_left - kept_back, 0)):
            gain = self.state.inertia - state.inertia
            self._accept(state)
            if gain <= share * state.inertia:
                return

    def _try(self, centres: Floats) -> bool:
        """Descend from other centres, and adopt them if they overtake the present ones."""
        target = self.state.inertia * (1 - 1e-9)
        trial = self.lloyd.start(centres)
        steps = islice(self.lloyd.steps(trial), _TRIAL_STEPS)
        while trial.inertia >= target:
            last, trial = trial, next(steps, trial)
            # Give up once several more steps at this pace would not close the gap.
            if trial.inertia - 8 * (last.inertia - trial.inertia) >= target:
                return False
        self._accept(trial)
        return True

    def _polish(self) -> None:
        rows, centres = self._rows, self.state.centres
        most_work = _POLISH_WORK if rows.count <= _SMALL_CLUSTER * len(centres) else _SLIGHT_WORK
        if rows.count > _POLISH_ROWS or rows.count * centres.size > most_work:
            return
        if self._steps_left == 0 or not self.state.totals.weights.all():
            return
        points, weights = rows.distinct()
        matrix = _core.Matrix(points, weights)
        sweeps = min(_POLISH_SWEEPS, self._steps_left)
        moved = _core.move_single_rows(matrix, centres, sweeps)
        trial = self.lloyd.start(moved)
        if trial.inertia < self.state.inertia * (1 - 1e-9):
            self._accept(trial)
