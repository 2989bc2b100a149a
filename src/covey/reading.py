"""Reads what the user has into a data set, and settles what in the recipe depends on that."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from covey.choose.decide import checked
from covey.dataset import Dataset
from covey.groups import Recipe
from covey.inputs.tables.arrow import of_arrow
from covey.inputs.tables.globe import kilometres
from covey.inputs.tables.preparations import Directions, unit_rows
from covey.inputs.tables.prepare import Wishes, read_dataset, read_truth
from covey.inputs.tables.table import Hints
from covey.rows.homes import on_host


def read_images_for(images: Any, recipe: Recipe, truth: Any) -> tuple[Dataset, Recipe]:
    from covey.inputs.images.prepare import read_image_dataset

    if recipe.method not in ("spectral", "kmeans", "gmm"):
        raise ValueError(f"for images, method is spectral, kmeans or gmm, not {recipe.method!r}")
    by_pixels = checked(recipe).method != "spectral"
    dataset = read_image_dataset(images, by_pixels, recipe.pca, truth)
    return dataset, recipe if by_pixels else replace(recipe, pca=None)


def read_for(
    data: Any, hints: Hints, wishes: Wishes, recipe: Recipe, eps: float | str
) -> tuple[Dataset, Recipe]:
    """The data set, and the checked recipe with its eps, which bears on how columns are scaled."""
    if (distance := kilometres(eps)) is not None:
        recipe, wishes = replace(recipe, eps=distance), replace(wishes, wants_places=True)
    elif str(eps).strip().lower() != "auto":
        try:
            recipe = replace(recipe, eps=float(eps))
        except (TypeError, ValueError):
            raise ValueError(
                f"eps takes a number, a distance such as 200m, 5km or 3mi, or 'auto', not {eps!r}"
            ) from None
        if wishes.has_places:
            raise ValueError(f"with places, eps needs a unit: {eps}m, {eps}km or {eps}mi")
        wishes = replace(wishes, scale=wishes.scale or "none")
    recipe = checked(recipe)
    if not recipe.on_sphere:
        return read_dataset(data, hints, wishes), recipe
    if wishes.has_places:
        raise ValueError("places are clustered by distance on the globe, not by cosine")
    dataset = read_dataset(data, hints, replace(wishes, scale=wishes.scale or "none"))
    preparation = Directions(dataset.preparation)
    batch = preparation.of_batch(dataset.batch)
    is_whole = dataset.usable is None and dataset.gapped is None
    values = batch.values if is_whole else unit_rows(dataset.values)
    if recipe.eps:  # one minus the cosine, as a chord
        recipe = replace(recipe, eps=(2 * recipe.eps) ** 0.5)
    return replace(dataset, values=values, batch=batch, preparation=preparation), recipe


def with_truth(dataset: Dataset, classes: Any) -> Dataset:
    """Scored against one class for each row."""
    classes = np.ma.asarray(on_host(classes))
    if classes.shape != (count := len(dataset.batch.values),):
        raise ValueError(f"truth must name a column, or give one class for each of {count:,} rows")
    cells = ["" if cell is None else str(cell) for cell in classes.tolist()]
    table = of_arrow(pa.table({"truth": cells}), "truth", Hints())
    truth, names = read_truth(table, "truth")
    return replace(dataset, truth=truth, truth_names=names)
