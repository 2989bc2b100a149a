"""A user's text is drawn as text, and spoils no figure's file."""

from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest

from covey import plot
from covey.plot import save

NAMES = ["a\x01\x0b\x1b\ufffe --> <&", "$\\frac{$ \\$ 日本 שלום हिन्दी 😀"]


def texts_of(name):
    return {text.text for text in ElementTree.parse(name).findall(".//{*}text")}


@pytest.mark.parametrize("name", ["o.svg", "o.png", "o.pdf"])
def test_any_heading_is_drawn(command, rng, name):
    pd.DataFrame(rng.normal(size=(30, 2)), columns=NAMES).to_parquet("t.parquet")
    status, _, errors = command.run(
        "cluster", "t.parquet", "-k", 2, "--method", "kmeans", "--plot", name
    )
    assert (status, errors) == (0, "")
    if name == "o.svg":
        assert ElementTree.parse(name).getroot().tag.endswith("svg")


def test_names_classes_and_captions_are_shown_as_they_are(command, rng):
    left, right = plot.panels(2)
    plot.clusters(rng.normal(size=(4, 2)), ["$a$\x02", "b"] * 2, ["x\udce9\0", NAMES[1]], left)
    plot.images(rng.random((1, 4, 4)), ["$c^$\x03\ud800"], right)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        save(left.figure, Path("o.svg"))
    assert {"$a$\ufffd", "x\ufffd\ufffd", NAMES[1], "$c^$\ufffd\ufffd"} <= texts_of("o.svg")
