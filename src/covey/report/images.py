"""The report on a set of images: a contact sheet for each cluster."""

import io
from typing import Any

import numpy as np
from PIL import Image

from covey._types import Array
from covey.drawing.inline import data_address
from covey.inputs.dataset import Dataset
from covey.inputs.order import natural_order
from covey.inputs.subjects import Subjects
from covey.model.fit import Fit
from covey.outputs.pictures import contact_sheet, pixel_range

_MOST_CLUSTERS, _MOST_CLASSES = 60, 40
_ROWS_SHOWN = 3
_ACROSS, _PHOTOS_ACROSS = 10, 6


def address_of(pixels: Array) -> str:
    """A picture as text for a page: JPEG in colour, where PNG would be five times the size."""
    kind, stream = "png" if pixels.ndim == 2 else "jpeg", io.BytesIO()
    Image.fromarray(pixels).save(stream, kind)
    return data_address(kind, stream.getvalue())


def image_sections(result: Any, dataset: Dataset, fit: Fit) -> dict[str, Any]:
    """What the template needs for a `Clustering` of images."""
    images, are_photos = np.asarray(dataset.images), isinstance(dataset.preprocessor, Subjects)
    across = _PHOTOS_ACROSS if are_photos else _ACROSS
    most = _ROWS_SHOWN * across
    rng, levels = np.random.default_rng(0), pixel_range(images)
    labels, confidence = fit.labels, fit.row_confidence()
    step = max(images.shape[1:3]) // 100 + 1

    def sheet(tiles: Array, across: int = across) -> str:
        return address_of(contact_sheet(tiles[:, ::step, ::step], *levels, tile=1, across=across))

    clusters = []
    for profile, centre in zip(result.profiles()[:_MOST_CLUSTERS], result.centers, strict=False):
        members = np.flatnonzero(labels == profile.cluster)
        drawn = rng.choice(members, min(len(members), most), replace=False)
        doubtful = members[np.argsort(confidence[members], kind="stable")[:across]]
        average = None if are_photos else sheet(centre[None], 1)  # that of photos is a blur
        edge = sheet(images[doubtful]) if len(members) > most else None
        clusters.append((profile, average, sheet(images[drawn]), edge))

    names = sorted({name for name, _ in result.confusion}, key=natural_order)
    table = np.array(
        [[result.confusion.get((n, c), 0) for n in names] for c in range(len(clusters))], int
    )
    shown = np.sort(np.argsort(-table.sum(axis=0), kind="stable")[:_MOST_CLASSES])
    order = np.argsort(table.argmax(axis=1), kind="stable").tolist() if names else []
    return {
        "are_photos": are_photos,
        "clusters": clusters,
        "classes": [names[place] for place in shown],
        "class_count": len(names),
        "confusion": [(c, table[c, shown].tolist(), max(int(table[c].sum()), 1)) for c in order],
    }
