"""The benchmark's data, made from the files in the data folder with fixed seeds."""

from pathlib import Path

import numpy as np
from PIL import Image

from covey._types import Array
from covey.inputs.images.colour import lab_from_rgb
from covey.inputs.images.sets import read_images

PHOTO = "photos/picosdeeuropa_by_Aitzol_Berasategi.jpg"


def pixels(folder: Path, count: int) -> Array:
    """Random pixels of the photo, in CIELAB."""
    rgb = np.asarray(Image.open(folder / PHOTO).convert("RGB")).reshape(-1, 3)
    return lab_from_rgb(np.random.default_rng(0).choice(rgb, count, replace=False))


def patches(folder: Path, count: int) -> Array:
    """Random grey 8 x 8 patches of the photo, from 0 to 1."""
    grey = np.asarray(Image.open(folder / PHOTO).convert("L"))
    windows = np.lib.stride_tricks.sliding_window_view(grey, (8, 8))
    down, across = np.random.default_rng(0).integers(windows.shape[:2], size=(count, 2)).T
    return windows[down, across].reshape(count, 64) / 255


def mnist(folder: Path) -> Array:
    paths = [folder / f"mnist/{part}-images-idx3-ubyte.gz" for part in ("train", "t10k")]
    return read_images(paths).pixels.reshape(-1, 784) / 255


def mnist_components(folder: Path, count: int) -> Array:
    X = mnist(folder)
    X -= X.mean(axis=0)
    return X @ np.linalg.eigh(X.T @ X)[1][:, : -count - 1 : -1]


def battery(folder: Path, name: str) -> Array:
    return np.loadtxt(folder / f"battery/{name}.data.gz", ndmin=2)


def rings(count: int) -> Array:
    """Rings of radius 1 and 2.5, with a tenth of the points as clutter."""
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, count)
    radii = rng.normal(rng.choice([1, 2.5], count), 0.05)
    points = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    points[::10] = rng.uniform(-3, 3, points[::10].shape)
    return points


def lidar(folder: Path) -> Array:
    return (
        np.fromfile(folder / "points/kitti_000000.bin", "<f4").reshape(-1, 4)[:, :3].astype(float)
    )


def uniform(rows: int, columns: int) -> Array:
    return np.random.default_rng(0).random((rows, columns))


def distinct_rows(X: Array, count: int) -> Array:
    """Random rows to start from. None repeats, as peers treat empty clusters differently."""
    drawn = np.random.default_rng(1).choice(X, min(len(X), 2 * count), replace=False)
    return drawn[np.sort(np.unique(drawn, axis=0, return_index=True)[1])[:count]]
