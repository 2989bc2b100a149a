"""The passes for rows on a device. Results for each row stay there, and small statistics return."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from covey import _core
from covey._cached import cached_property
from covey._types import Floats, Mask
from covey.rows.blocks import Precision
from covey.rows.device_array import DeviceArray
from covey.rows.local import LocalRows
from covey.rows.protocols import Gaussians, Moments, Sample, Totals, farther
from covey.rows.sampling import cloud, inverted, merged_runs, oblique


class DeviceRows(DeviceArray):
    is_remote = True

    @cached_property
    def mean(self) -> Floats:
        first = self.sent(origin := self.take(self.sent(np.zeros(1, np.int64))))
        sums = sum(self.xp.sum(block - first, axis=0) for _, block in self.blocks())
        return origin[0] + self.fetched(sums) / self.count

    def squares(self, block: Any, points: Any) -> Any:
        """By direct differences."""
        spans = self.spans(block.shape[0], points.shape[0] * self.columns)
        offsets = (block[span, None, :] - points for span in spans)
        return self.xp.concat([self.xp.sum(part * part, axis=2) for part in offsets])

    def assigned(self, centres: Floats) -> Iterator[tuple[slice, Any, Any]]:
        """Each block, with its rows' nearest centres. Close calls go by direct differences."""
        xp, origin, points = self.xp, self.sent(self.mean), self.sent(centres)
        shifted = points - origin
        norms = xp.sum(shifted * shifted, axis=1)
        rounding = (self.columns + 8) * 2.0**-50
        for span, block in self.blocks(len(centres)):
            offsets = block - origin
            scores = norms - 2 * (offsets @ shifted.T)
            labels = xp.argmin(scores, axis=1)
            margins = rounding * (xp.sum(offsets * offsets, axis=1) + xp.max(norms))
            rivals = scores <= (xp.min(scores, axis=1) + margins)[:, None]
            if bool(xp.any(close := xp.count_nonzero(rivals, axis=1) > 1)):
                labels[close] = xp.argmin(self.squares(block[close], points), axis=1)
            yield span, block, labels

    def nearest(self, centres: Floats) -> Any:
        return self.joined([labels for _, _, labels in self.assigned(centres)], np.int32)

    def distances(self, points: Floats) -> Any:
        sent = self.sent(points)
        parts = [self.xp.sqrt(self.squares(block, sent)) for _, block in self.blocks(len(points))]
        return self.joined(parts, self.result_type)

    def own_and_next(self, centres: Floats, labels: Any) -> tuple[Any, Any]:
        """Each row's distance to its own centre, and to the nearest other, in float64."""
        xp, origin, points = self.xp, self.sent(self.mean), self.sent(centres)
        shifted, numbers, parts = points - origin, self.sent(np.arange(len(centres))), []
        norms = xp.sum(shifted * shifted, axis=1)
        for span, block in self.blocks(len(centres)):
            own = xp.astype(self.received(labels)[span], xp.int64)
            scores = norms - 2 * ((block - origin) @ shifted.T)
            other = xp.argmin(xp.where(own[:, None] == numbers, xp.inf, scores), axis=1)
            offsets = (block - xp.take(points, which, axis=0) for which in (own, other))
            parts.append([xp.linalg.vector_norm(part, axis=1) for part in offsets])
        own, other = (self.joined(list(part)) for part in zip(*parts, strict=True))
        return own, other

    def partition(self, clusters: int) -> "DevicePartition":
        return DevicePartition(self, clusters)

    def weighted_sample(self, seeds: Floats | None, count: int, rng: np.random.Generator) -> Sample:
        xp, rates = self.xp, self.weights
        if seeds is not None:
            points = self.sent(seeds)
            offsets = (rows - xp.take(points, at, axis=0) for _, rows, at in self.assigned(seeds))
            rates = rates * xp.concat([xp.sum(part * part, axis=1) for part in offsets])
        priorities = rates / self.sent(rng.standard_exponential(self.count) + 1e-300)
        drawn = xp.argsort(-priorities)[: min(count, int(xp.count_nonzero(priorities)))]
        with np.errstate(over="ignore"):
            return Sample(1 / self.fetched(xp.take(priorities, drawn)), self.take(drawn))

    def _posteriors(self, gaussians: Gaussians) -> Iterator[tuple[slice, Any, Any, Any]]:
        """Each block, with its rows' log densities and the components' responsibilities."""
        xp, (means, whiteners, log_peaks) = self.xp, map(self.sent, gaussians)
        for span, block in self.blocks(len(gaussians.means)):
            squares = []
            for j in range(len(gaussians.means)):
                offsets, whitener = block - means[j, :], whiteners[j % whiteners.shape[0], ...]
                white = offsets * whitener if whitener.ndim == 1 else offsets @ whitener.T
                squares.append(xp.clip(xp.sum(white * white, axis=1), max=1e300))
            joint = log_peaks - xp.stack(squares, axis=1) / 2
            top = xp.max(joint, axis=1)
            posterior = xp.exp(joint - top[:, None])
            totals = xp.sum(posterior, axis=1)
            yield span, block, top + xp.log(totals), posterior / totals[:, None]

    def moments(
        self, gaussians: Gaussians, weights: Floats, about: Floats | None = None
    ) -> Moments:
        xp, origins = self.xp, self.sent(gaussians.means if about is None else about)
        sums: list[Any] = [0] * 5
        for span, block, densities, posterior in self._posteriors(gaussians):
            own = self.weights[span]
            parts, firsts, seconds = posterior * own[:, None], [], []
            for j in range(len(weights)):
                offsets = block - origins[j, :]
                weighted = offsets * parts[:, j, None]
                firsts.append(xp.sum(weighted, axis=0))
                is_full = gaussians.whiteners.ndim == 3
                seconds.append(
                    weighted.T @ offsets if is_full else xp.sum(weighted * offsets, axis=0)
                )
            supports = xp.astype(own > 0, xp.float64) @ posterior
            masses = xp.sum(parts, axis=0)
            found = own @ densities, masses, supports, xp.stack(firsts), xp.stack(seconds)
            sums = [total + part for total, part in zip(sums, found, strict=True)]
        log_likelihood, totals, supports, first, second = map(self.fetched, sums)
        second = second.sum(axis=0, keepdims=True) if len(gaussians.whiteners) == 1 else second
        return Moments(float(log_likelihood), totals, supports, first, second)

    def evidence(self, gaussians: Gaussians, with_labels: bool) -> Floats:
        xp = self.xp
        sums = sum(
            xp.stack([densities, xp.log(xp.max(posterior, axis=1))]) @ self.weights[span]
            for span, _, densities, posterior in self._posteriors(gaussians)
        )
        return self.fetched(sums)

    def log_densities(self, gaussians: Gaussians) -> Any:
        return self.joined([densities for _, _, densities, _ in self._posteriors(gaussians)])

    def probabilities(self, gaussians: Gaussians) -> Any:
        return self.joined([posterior for *_, posterior in self._posteriors(gaussians)])

    def likeliest(self, gaussians: Gaussians) -> tuple[Any, Any]:
        xp, found = self.xp, (posterior for *_, posterior in self._posteriors(gaussians))
        labels, best = zip(*((xp.argmax(s, axis=1), xp.max(s, axis=1)) for s in found), strict=True)
        return self.joined(list(labels), np.int32), self.joined(list(best))

    def compacted(self) -> "DeviceRows":
        return self

    def holding(self, points: Floats, weights: Floats) -> Any:
        return LocalRows(points, weights)

    def distinct(self) -> tuple[Floats, Floats]:
        kept = self.xp.nonzero(self.weights)[0]
        return LocalRows(self.take(kept), self.fetched(self.xp.take(self.weights, kept))).distinct()

    @cached_property
    def origin(self) -> Floats:
        """A point amid the rows, unmoved by outliers."""
        sample = self.take(self.sent(np.arange(0, self.count, -(-self.count // 31))))
        return np.sort(sample, axis=0)[len(sample) // 2]

    @cached_property
    def inverse_ranges(self) -> Floats:
        """Of the rows that have weight."""
        xp, ends = self.xp, [self.low, self.high]
        if self.given_weights is not None and not self.on_sphere and not xp.all(self.weights > 0):
            parts = (block[self.weights[span] > 0] for span, block in self.blocks())
            filled = (part for part in parts if part.shape[0])
            ends = [self.fetched(end(part, axis=0)) for part in filled for end in (xp.min, xp.max)]
        return inverted(np.ptp(ends, axis=0))

    def positions(self) -> Any:
        """Where each row lies along the direction of `sampling.canonical_order`."""
        origin, direction = map(
            self.sent, (self.origin, oblique(self.columns) * self.inverse_ranges)
        )
        return self.xp.concat([(block - origin) @ direction for _, block in self.blocks()])

    def summary(self, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The rows that `sampling.coreset` draws: a mixture's start and floor depend on which."""
        xp = self.xp
        if int(xp.count_nonzero(self.weights)) <= size:
            return self.distinct()
        chances = -self.received(self.log_densities(cloud(self, self.origin, self.inverse_ranges)))
        chances = chances + (float(xp.sum(chances * self.weights)) / self.total_weight or 1.0)
        order = xp.argsort(self.positions())
        masses = xp.take(chances * self.weights, order)
        total = float(xp.sum(masses))
        # A GPU's running sums of floats differ from run to run, but not those of integers.
        running = xp.cumulative_sum(xp.astype(masses / total * 2.0**62, xp.int64))
        draws = (np.arange(size) + rng.random(size)) * (int(running[-1]) / size)
        places = xp.searchsorted(running, self.sent(draws.astype(np.int64)))
        drawn = xp.take(order, xp.clip(places, max=self.count - 1))
        weights = total / size / self.fetched(xp.take(chances, drawn))
        return merged_runs(self.take(drawn), weights)

    def centred(self, mean: Floats | None = None) -> "DeviceBlocks":
        return DeviceBlocks(self, self.mean if mean is None else mean)


class DevicePartition:
    """Sums by cluster are products with a matrix of ones and zeros: the API has no scatter-add."""

    def __init__(self, rows: DeviceRows, clusters: int) -> None:
        self._rows, self.clusters = rows, clusters
        self._centres: Floats = np.empty(0)
        self.labels: Any = None

    def move_to(self, centres: Floats) -> None:
        if centres is not self._centres:
            self._centres, self.labels = centres, self._rows.nearest(centres)

    def _offsets(self, points: Floats) -> Iterator[tuple[slice, Any, Any, Any]]:
        """Each block's labels, its rows less their cluster's point, and weights by cluster."""
        rows, xp = self._rows, self._rows.xp
        sent, numbers = rows.sent(points), rows.sent(np.arange(len(points)))[:, None]
        for span, block in rows.blocks(len(points)):
            labels = xp.astype(rows.received(self.labels)[span], xp.int64)
            members = xp.astype(labels == numbers, xp.float64) * rows.weights[span]
            yield span, labels, block - xp.take(sent, labels, axis=0), members

    def assign(self, centres: Floats) -> Totals:
        self.move_to(centres)
        return self.totals()

    def totals(self) -> Totals:
        xp, centres, sums = self._rows.xp, self._centres, 0
        for _, _, offsets, members in self._offsets(centres):
            squares = xp.sum(offsets * offsets, axis=1, keepdims=True)
            sums = sums + members @ xp.concat([xp.ones_like(squares), squares, offsets], axis=1)
        found = self._rows.fetched(sums)
        weights, inertias = found[:, 0].copy(), found[:, 1]
        shifts = found[:, 2:] / np.where(weights > 0, weights, 1)[:, None]
        scatters = inertias - weights * np.einsum("kd,kd->k", shifts, shifts)
        scatters[scatters < 1e-13 * inertias] = 0
        return Totals(weights, centres + shifts, scatters, float(inertias.sum()))

    def farthest_rows(self, chosen: Mask) -> tuple[Floats, Floats]:
        rows, xp = self._rows, self._rows.xp
        found: tuple[Floats, Floats] = np.zeros((len(chosen), rows.columns)), np.zeros(len(chosen))
        for span, _, offsets, members in self._offsets(self._centres):
            squares = xp.astype(members > 0, xp.float64) * xp.sum(offsets * offsets, axis=1)
            own = xp.max(squares, axis=1, keepdims=True)
            tied = (squares == own) & (own > 0)
            for column in range(rows.columns):
                if rows.fetched(xp.sum(xp.astype(tied, xp.int64), axis=1)).max() < 2:
                    break
                values = xp.where(tied, offsets[:, column], xp.full_like(own, -xp.inf))
                tied = tied & (values == xp.max(values, axis=1, keepdims=True))
            points = rows.take(span.start + xp.argmax(xp.astype(tied, xp.int64), axis=1))
            found = farther(found, (points, rows.fetched(own)[:, 0]))
        return found[0], found[1] * chosen

    def profile(
        self, chosen: Mask, means: Floats, axes: Floats, spans: Floats
    ) -> tuple[Floats, Floats]:
        rows, xp, bins, sums = self._rows, self._rows.xp, _core.PROFILE_BINS, 0
        directions, numbers = rows.sent(axes), rows.sent(np.arange(bins, dtype=np.float64))
        steps = rows.sent(bins / 2 / np.where(spans > 0, spans, np.inf))
        for _, labels, offsets, members in self._offsets(means):
            along = xp.sum(offsets * xp.take(directions, labels, axis=0), axis=1, keepdims=True)
            places = xp.clip(along * xp.take(steps, labels)[:, None] + bins / 2, 0.0, bins - 1.0)
            cells = xp.astype(xp.floor(places) == numbers, xp.float64)
            sums = sums + members @ xp.concat([cells, cells * along, offsets * along], axis=1)
        weights, positions, pulls = np.hsplit(
            rows.fetched(sums) * chosen[:, None], [bins, 2 * bins]
        )
        return pulls, np.stack([weights, positions], axis=2)


class DeviceBlocks:
    """The `Blocks` of rows on a device."""

    def __init__(self, rows: DeviceRows, mean: Floats) -> None:
        self._rows, self.mean = rows, mean
        self.shape, self.varying = (rows.count, rows.columns), rows.high > rows.low

    def suits_float32(self, all_axes: bool) -> bool:
        return False

    def _centred(self, width: int = 1) -> Iterator[tuple[slice, Any]]:
        mean = self._rows.sent(self.mean)
        return ((span, block - mean) for span, block in self._rows.blocks(width))

    def scatter(self, precision: Precision, axes: Floats | None = None) -> Floats:
        rows, columns = self._rows, self._rows.sent(np.flatnonzero(self.varying))
        parts = (rows.xp.take(block, columns, axis=1) for _, block in self._centred())
        if axes is not None:
            turn = rows.sent(axes.T)
            parts = (part @ turn for part in parts)
        return rows.fetched(sum(part.T @ part for part in parts))

    def scatter_times(self, vectors: Floats) -> tuple[Floats, float]:
        sent, products, trace = self._rows.sent(vectors), 0, 0.0
        for _, block in self._centred():
            products = products + block.T @ (block @ sent)
            trace += float(self._rows.xp.sum(block * block))
        return self._rows.fetched(products), trace

    def gram(self) -> Floats:
        fetched = self._rows.fetched
        return np.block(
            [[fetched(a @ b.T) for _, b in self._centred()] for _, a in self._centred()]
        )

    def mixed(self, mixes: Floats) -> Floats:
        sent = self._rows.sent(mixes)
        return self._rows.fetched(sum(sent[:, span] @ block for span, block in self._centred()))

    def projected(
        self,
        axes: Floats,
        result_type: Precision,
        offset: Floats | None = None,
    ) -> Any:
        turn = self._rows.sent(axes.T)
        shift = 0.0 if offset is None else self._rows.sent(offset)
        parts = [block @ turn + shift for _, block in self._centred(len(axes))]
        return self._rows.joined(parts, result_type)
