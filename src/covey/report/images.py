"""The report on a set of images: a contact sheet for each cluster."""

import io

import numpy as np
from PIL import Image

from covey._types import Array
from covey.drawing.inline import data_address
from covey.outcome import Study
from covey.outputs.pictures import contact_sheet
from covey.report.page import map_of, render

_MOST_CLUSTERS, _MOST_CLASSES = 60, 40
_SHOWN, _DOUBTFUL = 30, 10


def address_of(pixels: Array) -> str:
    """A picture as text for a page: JPEG in colour, where PNG would be five times the size."""
    kind, stream = "png" if pixels.ndim == 2 else "jpeg", io.BytesIO()
    Image.fromarray(pixels).save(stream, kind)
    return data_address(kind, stream.getvalue())


def images_page(study: Study, scores: dict[str, float]) -> str:
    dataset, rng = study.dataset, np.random.default_rng(0)
    images, levels = dataset.batch.images, dataset.batch.pixel_range
    assert images is not None
    labels, confidence = study.groups.labels, study.confidence[study.labels >= 0]  # of those read
    step = max(images.shape[1:3]) // 100 + 1

    def sheet(tiles: Array) -> str:
        return address_of(contact_sheet(tiles[:, ::step, ::step], *levels, tile=1, across=10))

    clusters = []
    for profile, centre in zip(study.profiles[:_MOST_CLUSTERS], study.centres, strict=False):
        members = np.flatnonzero(labels == profile.cluster)
        drawn = rng.choice(members, min(len(members), _SHOWN), replace=False)
        doubtful = members[np.argsort(confidence[members], kind="stable")[:_DOUBTFUL]]
        average = address_of(contact_sheet(centre[None, ::step, ::step], *levels, tile=1))
        edge = sheet(images[doubtful]) if len(members) > _SHOWN else None
        clusters.append((profile, average, sheet(images[drawn]), edge))

    classes, confusion = [], []
    if dataset.truth is not None:
        table = dataset.confusion(labels)[:_MOST_CLUSTERS]
        shown = np.sort(np.argsort(-table.sum(axis=0), kind="stable")[:_MOST_CLASSES])
        classes = [dataset.truth_names[place] for place in shown]
        order = np.argsort(table.argmax(axis=1), kind="stable").tolist()
        confusion = [(row, table[row, shown].tolist(), int(table[row].sum())) for row in order]
    return render(
        "images.html",
        study=study,
        k=len(study.profiles),
        clusters=clusters,
        classes=classes,
        confusion=confusion,
        map=map_of(study),
        scores=scores,
    )
