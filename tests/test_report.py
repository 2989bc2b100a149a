"""The report, as a browser shows it."""

import shlex

import numpy as np
import pandas as pd
import pytest
from samples import customers

import covey

MARKUP = "<img src=x onerror=alert(1)></svg><script>alert(2)</script>{{7*7}}"


def test_every_part_is_there(command, rng, browse):
    customers(rng).to_csv("my customers.csv", index=False)
    result = command.json("cluster", "my customers.csv", "--report", "r.html", "--seed", 3)
    page = browse("r.html")
    assert page.inner_text("h1") == "my customers.csv: 3 clusters in 240 rows"
    assert "Verdict: separated" in page.inner_text("#verdict")
    assert page.locator("#sizes td:nth-child(2)").all_inner_texts()[:3] == list(
        map(str, result["sizes"])
    )
    assert "Very high spend: typically" in page.inner_text("#traits")
    assert "All rows" in page.inner_text("#profiles tfoot")
    assert page.locator("#map .points circle").count() == 240
    assert page.locator("#typical tbody tr").count() == 9
    assert page.locator("#outliers tbody tr").count() == 10
    assert page.locator("#evidence polyline").count() <= 1
    assert page.inner_text("#stability").count("firm") == 3
    assert "log scale" in page.inner_text("#columns")
    assert "Zoë" not in page.content()
    assert command.json(*shlex.split(page.inner_text("#command"))[1:]) == result
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_markup_stays_text(tmp_path, rng, browse):
    frame = customers(rng).replace({"gold": MARKUP}).rename(columns={"spend": "<b>spend</b>"})
    result = covey.cluster(frame, ignore=["returned", "segment"])
    result.report(tmp_path / "r.html")
    (tmp_path / "n.html").write_text(result._repr_html_())
    for name in ("r.html", "n.html"):
        page = browse(tmp_path / name)
        assert page.locator("main script, img, b").count() == 0
        assert MARKUP in page.inner_text("body")
        assert "<b>spend</b>" in page.inner_text("body")


def test_long_headings_wrap_between_words(tmp_path, rng, browse):
    names = [f"{word}_<i>satisfactionLevel" for word in "abcdefghij"] + [
        "Unternehmenszugehörigkeit"
    ]
    X = rng.normal(size=(90, len(names))) + 9 * (np.arange(90) % 2)[:, None]
    covey.cluster(pd.DataFrame(X, columns=names), k=2).report(tmp_path / "r.html")
    page = browse(tmp_path / "r.html")
    lines_of_words = """cells => cells.map(cell => cell.querySelector("button") ?? cell)
    .flatMap(cell => [...cell.childNodes]).map(node => {
        const range = new Range();
        range.selectNodeContents(node);
        return range.getClientRects().length;
    })"""
    for table in ("#profiles", "#typical", "#outliers"):
        headings = page.locator(f"{table} thead th")
        assert set(headings.all_inner_texts()) >= set(names)
        assert max(headings.evaluate_all(lines_of_words)) == 1
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_wrong_cell_leads_the_outliers(tmp_path, rng, browse):
    frame = customers(rng)
    frame.loc[41, "größe"] = 140
    covey.cluster(frame, k=3, method="kmeans").report(tmp_path / "r.html")
    assert browse(tmp_path / "r.html").inner_text("#outliers td") == "42"


@pytest.mark.parametrize(
    ("shape", "options", "heading"),
    [
        ((300, 3), {}, "No groups"),
        ((2, 1), {"k": 2}, "2 clusters"),
        ((50, 2), {"eps": 1e-9}, "0 clusters"),
        ((300, 2), {"method": "hdbscan", "k": 2}, "2 clusters"),
        ((400, 2), {"k": 100, "method": "kmeans"}, "100 clusters"),
        ((40, 300), {"k": 2, "method": "gmm", "pca": 3}, "2 clusters"),
    ],
)
def test_odd_results(tmp_path, rng, shape, options, heading):
    covey.cluster(rng.normal(size=shape), **options).report(tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text()
    assert f"<h1>{heading} in" in text
    assert "nan" not in text.partition("</main>")[0]


def test_a_million_rows_make_a_small_page(tmp_path, rng):
    X = rng.normal(size=(1_000_000, 2)) + 8 * rng.integers(2, size=(1_000_000, 1))
    covey.cluster(pd.DataFrame(X.astype(np.float32)), k=2, method="kmeans").report(
        tmp_path / "r.html"
    )
    assert (tmp_path / "r.html").stat().st_size < 8e6  # five of them are the plotting library
