"""Colour segmentation of a decoded photo, and MNIST sorted with no labels."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import data
from benchmarks.workload import Arrays, Contender, Workload
from covey.inputs.images.colour import lab_from_rgb
from covey.inputs.images.idx import read_idx
from covey.inputs.images.sets import read_images
from covey.metrics import matched_accuracy


def covey_segment(job: Arrays) -> Callable[[], Arrays]:
    from covey import segment

    def fit() -> Arrays:
        result = segment(job["X"], int(job["k"]))
        return {"labels": result.labels, "rgb": np.uint8([s.rgb for s in result.palette])}

    return fit


def opencv(job: Arrays) -> Callable[[], Arrays]:
    """In true CIELAB, with one attempt and the stopping rule of OpenCV's tutorial."""
    cv2 = import_module("cv2")
    stop = cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_MAX_ITER, 10, 1.0

    def fit() -> Arrays:
        lab = cv2.cvtColor(job["X"] * np.float32(1 / 255), cv2.COLOR_RGB2Lab).reshape(-1, 3)
        _, labels, centres = cv2.kmeans(lab, int(job["k"]), None, stop, 1, cv2.KMEANS_PP_CENTERS)
        rgb = np.rint(255 * cv2.cvtColor(centres[None], cv2.COLOR_Lab2RGB)[0])
        return {"labels": labels, "rgb": rgb.astype(np.uint8)}

    return fit


def imagequant(job: Arrays) -> Callable[[], Arrays]:
    quantize = import_module("imagequant").quantize_raw_rgba_bytes
    height, width, _ = job["X"].shape
    rgba = Image.fromarray(job["X"]).convert("RGBA").tobytes()

    def fit() -> Arrays:
        labels, palette = quantize(rgba, width, height, 0.0, int(job["k"]))
        rgb = np.uint8(palette).reshape(-1, 4)[:, :3]
        return {"labels": np.frombuffer(labels, np.uint8), "rgb": rgb}

    return fit


def colour_error(job: Arrays, answer: Arrays, reference: Arrays) -> tuple[bool, str]:
    """Any palette counts as right, so that the ratio is to the fastest peer of all."""
    errors = lab_from_rgb(job["X"].reshape(-1, 3))
    errors -= lab_from_rgb(answer["rgb"])[answer["labels"].ravel()]
    return True, f"root-mean-square Delta E {np.sqrt(np.vdot(errors, errors) / len(errors)):.3f}"


def photo(folder: Path, k: int, scale: float) -> Arrays:
    image = Image.open(folder / data.PHOTO).convert("RGB")
    size = round(image.width * scale), round(image.height * scale)
    return {"X": np.asarray(image.resize(size)), "k": np.array(k)}


def digits(folder: Path) -> Arrays:
    parts = [folder / f"mnist/{part}" for part in ("train", "t10k")]
    return {
        "X": read_images([f"{part}-images-idx3-ubyte.gz" for part in parts]).pixels,
        "y": np.concatenate([read_idx(Path(f"{part}-labels-idx1-ubyte.gz")) for part in parts]),
    }


def covey_images(seed: int, job: Arrays) -> Callable[[], Arrays]:
    from covey import cluster_images

    return lambda: {"labels": cluster_images(job["X"], 10, seed=seed).labels}


def pixel_kmeans(job: Arrays) -> Callable[[], Arrays]:
    model = import_module("sklearn.cluster").KMeans(10, n_init=10, random_state=0)
    X = job["X"].reshape(len(job["X"]), -1).astype(np.float32)
    return lambda: {"labels": model.fit_predict(X)}


def accuracy(job: Arrays, answer: Arrays, reference: Arrays) -> tuple[bool, str]:
    every, last = (matched_accuracy(job["y"][at:], answer["labels"][at:]) for at in (0, 60_000))
    return True, f"accuracy {every:.2%}; on the 10,000 test digits {last:.2%}"


_SEGMENTERS: dict[str, Contender] = {
    "imagequant": imagequant,
    "covey": covey_segment,
    "cv2.kmeans": opencv,
}
WORKLOADS = [
    Workload(f"seg-{size}-k{k}", None, partial(photo, k=k, scale=scale), _SEGMENTERS, colour_error)
    for size, scale in (("8mp", 1), ("2mp", 0.5))
    for k in (8, 64)
]
_SORTERS: dict[str, Contender] = {
    "scikit-learn": pixel_kmeans,
    **{"covey" + f" seed {seed}" * (seed > 0): partial(covey_images, seed) for seed in range(3)},
}
WORKLOADS.append(Workload("img-mnist", None, digits, _SORTERS, accuracy))
