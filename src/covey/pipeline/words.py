"""The words that set each cluster of texts apart."""

import math
from collections import Counter

import pyarrow as pa

from covey._types import NOISE, Labels
from covey.inputs.tables.prose import words_in
from covey.model.fit import sample_of_clusters
from covey.model.record import LEAST_ROWS

_READ_TEXTS = 20_000
_MOST_WORDS = 8
_FULL_WORD_BYTES = 5  # shorter words are more often grammar than topic
_LEAST_LIFT = 2  # a word must be this many times as common in the cluster as outside


def distinctive_words(texts: pa.Array, labels: Labels, k: int) -> list[dict[str, int]]:
    """Each cluster's words, best first, with how many of its distinct texts were seen to have each.

    Words that are common everywhere score nothing, so no language needs a list of them.
    """
    rows = sample_of_clusters(labels, _READ_TEXTS)
    rows = rows[labels[rows] != NOISE]
    sample = pa.table({"text": texts.take(rows), "label": labels[rows]})
    sample = sample.group_by(["text", "label"], use_threads=False).aggregate([])
    counts: list[Counter[str]] = [Counter() for _ in range(k)]
    overall: Counter[str] = Counter()
    sizes = Counter(owners := sample["label"].to_pylist())
    for cluster, words in zip(owners, map(set, words_in(sample["text"])), strict=True):
        counts[cluster].update(words)
        overall.update(words)
    return [_best(own, sizes[c], overall, len(owners)) for c, own in enumerate(counts)]


def _best(own: Counter[str], size: int, overall: Counter[str], total: int) -> dict[str, int]:
    scores = {}
    for word, count in own.items() if size < total else ():
        inside, outside = count / size, (overall[word] - count + 0.5) / (total - size + 0.5)
        if inside >= _LEAST_LIFT * outside:
            # Its term in the divergence of the two, less for a word that is common elsewhere too.
            score = inside * math.log(inside / outside) * -math.log(outside)
            scores[word] = score * min(len(word.encode()) / _FULL_WORD_BYTES, 1)
    # Rare words serve only where none is shared widely enough to be saved.
    least = LEAST_ROWS if any(own[word] >= LEAST_ROWS for word in scores) else 1
    best: dict[str, int] = {}
    for word in sorted(scores, key=lambda word: (-scores[word], word)):
        if own[word] >= least and not any(_are_forms(word, other) for other in best):
            best[word] = own[word]
            if len(best) == _MOST_WORDS:
                break
    return best


def _are_forms(word: str, other: str) -> bool:
    """Whether one word is the other with a short ending, as a plural often is."""
    short, long = sorted((word, other), key=len)
    return long.startswith(short) and len(long) - len(short) <= min(2, len(short) // 3)
