"""Where the branches of a dendrogram go."""

from dataclasses import dataclass

import numpy as np

from covey._types import Array, Floats


@dataclass(frozen=True)
class Branches:
    """The last merges of a tree. Tips lie at 0, 1, 2 ... and each merge midway between its two."""

    tips: Array  # nodes as SciPy numbers them, from left to right
    nodes: Array  # the merges, lowest first
    children: Array  # merges x 2
    places: dict[int, float]
    heights: dict[int, float]  # 0 for a tip

    @classmethod
    def of(cls, linkage: Floats, tips: int) -> "Branches":
        """The top of a tree in SciPy's format, down to so many tips."""
        nodes = np.arange(2 * len(linkage) + 2 - tips, 2 * len(linkage) + 1)
        top = linkage[len(linkage) + 1 - tips :]
        children = top[:, :2].astype(np.intp)
        pairs = dict(zip(nodes.tolist(), children.tolist(), strict=True))
        order, waiting = [], [2 * len(linkage)]
        while waiting:
            if (node := waiting.pop()) in pairs:
                waiting += reversed(pairs[node])
            else:
                order.append(node)
        places = {node: float(place) for place, node in enumerate(order)}
        for node, (left, right) in pairs.items():
            places[node] = (places[left] + places[right]) / 2
        heights = dict.fromkeys(order, 0.0) | dict(zip(pairs, top[:, 2].tolist(), strict=True))
        return cls(np.array(order), nodes, children, places, heights)

    def elbows(self) -> Floats:
        """For each of `children`, a line up and across to its merge: three places and heights."""
        found = [
            [
                (self.places[child], self.heights[child]),
                (self.places[child], self.heights[node]),
                (self.places[node], self.heights[node]),
            ]
            for node, pair in zip(self.nodes.tolist(), self.children.tolist(), strict=True)
            for child in pair
        ]
        return np.reshape(found, (-1, 3, 2))
