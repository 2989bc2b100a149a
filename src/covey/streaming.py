"""Clusters files that need not fit in memory.

A sample settles how columns are treated, and whatever the recipe leaves open. K-means or a mixture
is then fitted on every row, and every row is labelled.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from covey._types import Array, Floats, Labels
from covey.dataset import Preparation
from covey.gaps import Gapped, filled
from covey.grouping import fitted_kmeans, fitted_mixture
from covey.groups import Groups, Progress, Recipe
from covey.inputs.tables.parts import Part, parts_of, pieces, row_count, sample_of
from covey.inputs.tables.preparations import Directions, takes_gaps, unit_rows
from covey.inputs.tables.prepare import Wishes
from covey.inputs.tables.table import Hints
from covey.models import Model
from covey.outcome import Outcome, Study
from covey.outputs.signals import unwinding_on_signals
from covey.reading import read_for
from covey.rows.chunked import ChunkedRows, Chunks
from covey.rows.files import FileChunks, Window, windows_of

_SAMPLE_ROWS, _SAMPLE_VALUES = 30_000, 1 << 22
_BLOCK_VALUES = 1 << 21


@dataclass(frozen=True)
class _Reader:
    """Prepares the rows of a part. It is sent to the workers, if there are any."""

    preparation: Preparation
    hints: Hints

    def blocks(self, part: Part) -> Iterator[Array]:
        for piece in pieces(part, self.hints):
            step = max(_BLOCK_VALUES // self.preparation.width, 1)
            cuts = range(0, len(piece), step)
            for rows in (
                [piece[at : at + step] for at in cuts] if isinstance(piece, np.ndarray) else [piece]
            ):
                try:
                    yield self.preparation.prepared(rows, self.hints).values
                except ValueError as error:
                    raise ValueError(f"in a block of {part.path}, {error}") from None

    def is_direct(self, part: Part) -> bool:
        """Whether the kernels can read the file as it is."""
        return isinstance(part, Window) and not takes_gaps(self.preparation)

    def complete_blocks(self, part: Part) -> Iterator[Array]:
        for values in self.blocks(part):
            if (gaps := np.isnan(values)).any() and takes_gaps(self.preparation):
                usable = ~gaps.all(axis=1)
                values, gapped = values[usable], np.flatnonzero(gaps[usable].any(axis=1))
                values = filled(values, gapped) if len(gapped) else values
                values = unit_rows(values) if isinstance(self.preparation, Directions) else values
            yield values

    def complete(self, part: Part) -> Array:
        return np.concatenate(list(self.complete_blocks(part)))

    def labelled(self, model: Model, part: Part) -> tuple[Labels, Floats]:
        labels, confidence = zip(*map(model.label, self.blocks(part)), strict=True)
        return np.concatenate(labels), np.concatenate(confidence, dtype=np.float32)


def cluster_files(
    paths: list[Path],
    hints: Hints,
    wishes: Wishes,
    recipe: Recipe,
    scheduler: str | None,
    wants_confidence: bool,
    progress: Progress,
) -> tuple[Study, Outcome]:
    """The study of the sample, and the outcome for all rows."""
    parts = parts_of(paths)
    with ExitStack() as stack:
        client = stack.enter_context(_connected(scheduler)) if scheduler else None
        study = _sample_study(parts, hints, wishes, recipe, progress)
        reader, settled = _Reader(study.preparation, hints), study.decision.recipe
        model, facts, labels = study.groups.model, study.facts, None
        centres, told = study.groups.centres, "The groups were found in"
        if settled.method != "auto":
            progress("Reading", 0, None)
            is_direct = all(map(reader.is_direct, parts)) and (
                settled.method == "kmeans" or not settled.on_sphere
            )
            chunks = _chunks(parts, reader, is_direct, client, stack)
            rows = ChunkedRows(chunks, settled.on_sphere and settled.method == "kmeans")
            if settled.method == "kmeans":
                fit = fitted_kmeans(rows, settled, progress)
                centres, model, facts, labels = fit.centres, fit.model, fit.facts, fit.labels
            else:
                _, model, facts = fitted_mixture(rows, settled, progress)
                centres = model.means
            told = "Every row was fitted. Columns, k and the verdict were judged on"
        has_gaps = takes_gaps(study.preparation)
        if isinstance(model, Gapped):
            model = model.model
        model = Gapped.of(model, study.dataset.values, recipe.on_sphere) if has_gaps else model

        progress("Labelling", 0, None)
        count = sum(map(row_count, parts))
        confidence: Floats = np.broadcast_to(np.float32(1), count)
        if labels is None or has_gaps or wants_confidence:
            work = partial(reader.labelled, model)
            found = (
                client.gather(client.map(work, parts, pure=False)) if client else map(work, parts)
            )
            labels, confidence = map(np.concatenate, zip(*found, strict=True))
        groups = Groups(np.asarray(labels), centres, model, facts, confidence).by_size()
    return study, _outcome(study, groups, f"{told} a sample of {len(study.labels):,}.")


def _sample_study(
    parts: list[Part], hints: Hints, wishes: Wishes, recipe: Recipe, progress: Progress
) -> Study:
    first = parts[0]
    width = first.shape[1] if isinstance(first, Window) else _BLOCK_VALUES // first.batch_rows + 1
    size = max(min(_SAMPLE_ROWS, _SAMPLE_VALUES // width), 4 * (recipe.k or 0), 2000)
    sample = sample_of(parts, size, hints, recipe.seed)
    if not recipe.on_sphere:
        wishes = replace(wishes, scale=wishes.scale or "auto")
    # The automatic method would give a mixture of the sample, which wide or many groups defeat.
    recipe = replace(recipe, method="kmeans") if recipe.method == "auto" and recipe.k else recipe
    try:
        dataset, recipe = read_for(sample, hints, wishes, recipe, "auto")
    except ValueError as error:
        raise ValueError(f"in a sample of {len(sample):,} of the rows, {error}") from None
    return Study(dataset, recipe, progress, "")


def _connected(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask: install covey[dask]") from None
    client = Client(address, timeout=10)
    try:
        client.wait_for_workers(1, timeout=60)
    except TimeoutError:
        client.close()
        raise ValueError(f"the scheduler at {address} has no workers") from None
    return client


def _chunks(
    parts: list[Part], reader: _Reader, is_direct: bool, client: Any, stack: ExitStack
) -> Chunks:
    windows = [part for part in parts if isinstance(part, Window)]
    if client:
        from covey.rows.dask import DaskChunks, from_loaders

        loaders: Any = windows if is_direct else [partial(reader.complete, part) for part in parts]
        return DaskChunks(from_loaders(loaders, reader.preparation.width))
    if is_direct:
        return FileChunks(windows)
    # Decoding and preparing the rows for every pass would take far longer than the passes.
    stack.enter_context(unwinding_on_signals())
    folder, spilled = Path(stack.enter_context(TemporaryDirectory(prefix="covey-"))), []
    for number, part in enumerate(parts):
        for place, values in enumerate(_joined(reader.complete_blocks(part))):
            np.save(path := folder / f"{number}-{place}.npy", values)
            spilled += windows_of(path)
    return FileChunks(spilled)


def _joined(blocks: Iterator[Array]) -> Iterator[Array]:
    """Four at a time, which makes a window."""
    while some := [block for _, block in zip(range(4), blocks, strict=False)]:
        yield np.concatenate(some)


def _outcome(study: Study, groups: Groups, told: str) -> Outcome:
    from covey.pipeline.profiles import find_profiles

    count, sizes = len(groups.labels), groups.sizes.tolist()
    sampled = groups.model.label(study.dataset.batch.values)[0]
    profiles = find_profiles(study.dataset.columns, sampled, len(sizes))
    found = f"{len(sizes):,} cluster{'s' * (len(sizes) != 1)} in {count:,} rows, by {study.method}."
    assert groups.confidence is not None
    return Outcome(
        study.preparation,
        groups.model,
        groups.labels,
        groups.confidence,
        study.preparation.original(groups.centres),
        study.method,
        study.verdict,
        study.reason,
        (f"{found} Verdict: {study.verdict}.", study.reason, told),
        groups.facts,
        study.treatments,
        tuple(replace(p, size=n, share=n / count) for p, n in zip(profiles, sizes, strict=True)),
    )
