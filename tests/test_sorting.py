"""Sorting picture files into a folder for each cluster."""

import errno
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import covey

LEVELS = {"x/a.png": 0, "y/a.png": 1, "y/a-2.png": 2, "z/a.png": 3, "x/b.png": 250, "y/b.png": 251}


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def result(command):
    for name, level in LEVELS.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), level).save(Path("in", name))
    Path("in/broken.png").write_text("not a picture")
    return covey.cluster_images("in", 2, "kmeans")


def no_links(*paths):
    raise OSError(errno.EXDEV, "another disk")


@pytest.mark.parametrize("link", [os.link, no_links])
def test_equal_names_all_survive(result, monkeypatch, link):
    monkeypatch.setattr(os, "link", link)
    before = contents("in")
    Path("out").mkdir()
    Path("out/notes.txt").write_bytes(b"mine")
    monkeypatch.chdir("out")
    result.sort_into(".")
    assert contents("../in") == before
    assert contents(".") == {
        "notes.txt": b"mine",
        "cluster-0/a.png": before["x/a.png"],
        "cluster-0/a-2.png": before["y/a-2.png"],
        "cluster-0/a-3.png": before["y/a.png"],
        "cluster-0/a-4.png": before["z/a.png"],
        "cluster-1/b.png": before["x/b.png"],
        "cluster-1/b-2.png": before["y/b.png"],
    }


def test_new_files_with_pages_and_links(result):
    dark, light = (Image.new("L", (8, 8), level) for level in (0, 250))
    dark.save("pages.tif", save_all=True, append_images=[light, dark])
    Path("link.png").symlink_to("in/x/b.png")
    result.assign(["pages.tif", "link.png"]).sort_into("new/out")
    assert set(contents("new/out")) == {
        "cluster-0/pages.tif",
        "cluster-1/pages.tif",
        "cluster-1/link.png",
    }


@pytest.mark.parametrize(
    ("folder", "message"),
    [("out", "another run"), ("in/sorted", "part of the input"), ("file/out", "a file is in")],
)
def test_unsafe_folders_are_refused_before_any_work(command, result, folder, message):
    result.sort_into("out")
    Path("file").touch()
    before = contents(".")
    assert message in command.error("images", "in", "-o", "a.csv", "--sort-into", folder)
    with pytest.raises(ValueError, match=message):
        result.sort_into(folder)
    assert contents(".") == before


def test_only_files_can_be_sorted(result):
    result.save("m")
    for other in (covey.load("m"), result.assign(np.zeros((2, 8, 8))), covey.cluster(np.eye(4))):
        with pytest.raises(ValueError, match="files"):
            other.sort_into("out")
