"""Generated sets of many shapes, sizes and dimensions, and sets that have no groups at all.

Each gives rows and labels. As in the battery, rows labelled -1 are noise and are not scored.
"""

from collections.abc import Callable, Iterator

import numpy as np

from covey._types import Array

Labelled = tuple[Array, Array]


def grouped_sets(seed: int) -> Iterator[tuple[str, Array, Array]]:
    rng = np.random.default_rng(seed)

    def blob(n: int, centre: object, sd: object = 1.0) -> Array:
        return np.array(centre) + np.array(sd) * rng.standard_normal((n, len(np.array(centre))))

    def box(n: int, low: list[float], high: list[float]) -> Array:
        return rng.uniform(low, high, (n, len(low)))

    def curve(n: int, sd: float, path: Callable[[Array], list[Array]]) -> Array:
        points = np.column_stack(path(rng.random(n)))
        return points + sd * rng.standard_normal(points.shape)

    def arc(
        n: int,
        radius: float,
        sd: float,
        x: float = 0,
        y: float = 0,
        turn: float = 1,
        start: float = 0,
    ) -> Array:
        def path(t: Array) -> list[Array]:
            angles = 2 * np.pi * (start + turn * t)
            return [x + radius * np.cos(angles), y + radius * np.sin(angles)]

        return curve(n, sd, path)

    def shell(n: int, radius: float, sd: float, columns: int = 3) -> Array:
        points = rng.standard_normal((n, columns))
        return points / np.linalg.norm(points, axis=1)[:, None] * rng.normal(radius, sd, (n, 1))

    def disc(n: int, radius: float, x: float, y: float) -> Array:
        return shell(n, radius, 0, 2) * np.sqrt(rng.random((n, 1))) + [x, y]

    def spiral(n: int, sd: float, phase: float) -> Array:
        return curve(n, sd, lambda t: [(1 + 4 * t) * f(8 * t + phase) for f in (np.cos, np.sin)])

    def wave(n: int, sd: float, height: float) -> Array:
        return curve(n, sd, lambda t: [10 * t, height + np.abs(6 * t % 2 - 1) * 2])

    def blobs(k: int, columns: int, gap: float, n: int, stretch: float = 0) -> list[Array]:
        centres = rng.standard_normal((k, columns))
        centres *= gap / np.median(
            np.sort(np.linalg.norm(centres[:, None] - centres, axis=2))[:, 1]
        )
        shapes = (
            np.eye(columns) + stretch * rng.standard_normal((k, columns, columns)) / columns**0.5
        )
        return [
            blob(int(n * rng.uniform(0.4, 1.6)), 0 * c) @ s + c
            for c, s in zip(centres, shapes, strict=True)
        ]

    def slabs(n: int) -> list[Array]:
        return [
            np.vstack([box(n, [0, 0], [6, 1]), box(n // 2, [0, 1], [1, 4])]),
            box(n, [1.6, 1.6], [6, 2.6]),
            disc(n, 1.2, 8.2, 1.5),
            arc(n, 2, 0.15, 4.5, 3.4, 0.5),
            disc(n // 3, 0.6, 4.5, 3.9),
        ]

    # A name, the groups, and the share of clutter to add.
    sets: list[tuple[str, list[Array], float]] = [
        ("moons", [arc(200, 1, 0.07, turn=0.5), arc(200, 1, 0.07, 1, 0.5, 0.5, 0.5)], 0),
        ("noisy moons", [arc(1000, 1, 0.12, turn=0.5), arc(1000, 1, 0.12, 1, 0.5, 0.5, 0.5)], 0),
        ("small moons", [arc(60, 1, 0.05, turn=0.5), arc(60, 1, 0.05, 1, 0.5, 0.5, 0.5)], 0),
        ("sparse rings", [arc(60, 1, 0.05), arc(90, 2.5, 0.05)], 0),
        ("three rings", [arc(1500, r, 0.1) for r in (1, 2, 3)], 0),
        ("ring and core", [arc(500, 5, 0.3), blob(500, [0, 0], 0.8)], 0),
        ("cluttered rings", [arc(500, 1, 0.06), arc(500, 2, 0.06)], 0.1),
        ("thin rings", [arc(800, 1, 0.01, x, y) for x in (0, 2.4) for y in (0, 2.4)], 0),
        ("shells", [shell(400, 1, 0.05), shell(600, 2, 0.05)], 0),
        ("shells in 5", [shell(1000, 1, 0.05, 5), shell(2000, 3, 0.05, 5)], 0),
        (
            "shell and cores",
            [shell(2000, 5, 0.2), blob(600, [-1.5, 0, 0], 0.4), blob(600, [1.5, 0, 0], 0.4)],
            0,
        ),
        ("spirals", [spiral(500, 0.1, phase) for phase in (0, np.pi)], 0),
        (
            "helices",
            [
                curve(500, 0.08, lambda t, p=p: [np.cos(12 * t + p), np.sin(12 * t + p), 5 * t])
                for p in (0, np.pi)
            ],
            0,
        ),
        ("waves", [wave(100, 0.05, h) for h in (0, 2.5, 5)], 0),
        ("cluttered waves", [wave(250, 0.08, h) for h in (0, 2.5, 5)], 0.15),
        ("stripes", [box(1500, [x, 0], [x + 1, 12]) for x in (0, 1.4, 2.8)], 0),
        ("lines", [blob(80, [0, y], [4, 0.05]) for y in (0, 1, 2)], 0),
        ("crossing lines", [blob(500, [0, 0], [4, 0.2]), blob(500, [0, 0], [0.2, 4])], 0),
        ("slabs", slabs(500), 0),
        ("cluttered slabs", slabs(1300), 0.1),
        ("squares", [box(250, [x, y], [x + 1, y + 1]) for x in (0, 1.3) for y in (0, 1.3)], 0),
        ("uneven discs", [disc(900, 3, 0, 0), disc(100, 0.7, 4.5, 0), disc(60, 0.5, 0, 4.3)], 0),
        ("dense and sparse", [blob(100, [0, 0], 0.2), blob(100, [4, 0], 1.5)], 0),
        ("tiny blobs", [blob(15, [x, y], 0.6) for x, y in ((0, 0), (5, 0), (2, 5))], 0),
        ("touching blobs", [blob(200, [x, y]) for x, y in ((0, 0), (4, 0), (2, 3.6))], 0),
        ("grid", [blob(40, [x, y]) for x in (0, 6, 12) for y in (0, 6, 12)], 0),
        ("uneven blobs", [blob(n, [7 * i, 0]) for i, n in enumerate((2000, 200, 20))], 0),
        ("cluttered blobs", blobs(6, 2, 9, 300, 0.5), 0.25),
        ("heavy tails", [rng.standard_t(3, (400, 2)) + c for c in ([0, 0], [10, 0], [5, 9])], 0),
        (
            "skewed blobs",
            [rng.lognormal(0, 0.6, (400, 3)) + c for c in ([0, 0, 0], [6, 0, 3], [0, 7, 3])],
            0,
        ),
        ("rounded blobs", [part.round() for part in blobs(4, 3, 9, 300)], 0),
        ("one column", [blob(300, [x]) for x in (0, 6, 14)], 0),
        ("ellipses in 5", blobs(5, 5, 7, 200, 0.7), 0),
        ("blobs in 10", blobs(8, 10, 6, 150), 0),
        ("ellipses in 15", blobs(4, 15, 8, 500, 0.7), 0.05),
        ("blobs in 100", blobs(5, 100, 9, 80), 0),
    ]
    for name, groups, share in sets:
        X, labels = np.vstack(groups), np.repeat(np.arange(len(groups)), list(map(len, groups)))
        margin = 0.1 * np.ptp(X, axis=0)
        clutter = rng.uniform(
            X.min(axis=0) - margin, X.max(axis=0) + margin, (int(share * len(X)), X.shape[1])
        )
        yield name, np.vstack([X, clutter]), np.append(labels, np.full(len(clutter), -1))


def single_clouds(seed: int, kinds: list[str], count: int) -> Iterator[tuple[str, Array]]:
    """Clouds of 300 to 5,000 rows in 2 to 10 columns, half of them with correlated columns."""
    rng = np.random.default_rng(seed)
    draws: dict[str, Callable[[tuple[int, int]], Array]] = {
        "uniform": rng.random,
        "gaussian": rng.standard_normal,
        "lognormal": lambda shape: rng.lognormal(size=shape),
        "exponential": rng.standard_exponential,
        "student": lambda shape: rng.standard_t(rng.choice([1, 2, 3]), shape),
        "round student": lambda shape: (
            rng.standard_normal(shape) / rng.chisquare(2, (shape[0], 1)) ** 0.5
        ),
    }
    for index in range(count):
        kind, columns = kinds[index % len(kinds)], int(rng.choice([2, 2, 3, 4, 6, 10]))
        X = draws[kind]((int(300 * (5000 / 300) ** rng.random()), columns))
        mixed = index // len(kinds) % 2
        yield (
            f"{kind} {X.shape}{' correlated' * mixed}",
            X @ rng.standard_normal((columns, columns)) if mixed else X,
        )
