"""The report's map, as a reader explores it in a browser."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from samples import customers

import covey
from covey.report import explorer
from covey.report.layout import lay_out

MARKUP = "</script><!--<a href='//x.invalid'>a</a><img src=x onerror=alert(1)>&amp;%{x}"
PLOT = "document.getElementById('explore-plot')"
pytestmark = pytest.mark.native_only


@pytest.fixture
def explore(tmp_path, browse):
    def explore(result):
        result.report(tmp_path / "r.html")
        page = browse(tmp_path / "r.html")
        page.locator("#explore-plot").scroll_into_view_if_needed()
        return page

    return explore


def coloured_rows(page):
    """The rows of each colour, without those that are greyed out."""
    return page.evaluate(f"{PLOT}.data.slice(1).map(trace => trace.customdata)")


def members(labels):
    return [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]


def x_range(page):
    return page.evaluate(f"{PLOT}.layout.xaxis.range")


def hover(page):
    """Points at a row of the first colour, and returns the row that the page then names."""
    box = page.locator(".scatterlayer .point").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return int(page.locator("#explore-tip strong").inner_text().split()[-1]) - 1


def drag(page):
    box = page.locator("#explore-plot").bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 400, box["y"] + 300, steps=2)
    page.mouse.up()


def test_a_table(rng, explore):
    frame = customers(rng)
    result = covey.cluster(frame, ignore=["segment"], k=3, method="kmeans")
    page = explore(result)
    assert not page.is_visible("#map")
    assert coloured_rows(page) == members(result.labels)

    row, tip = hover(page), page.inner_text("#explore-tip")
    assert tip.startswith(f"Cluster {result.labels[row]},")
    assert f"größe: {frame['größe'][row]:g}\n" in tip
    assert f"plan: {frame.plan[row]}" in tip
    offered = page.locator("#explore-colour option").all_inner_texts()
    assert set(offered) == {"Cluster", "größe", "spend", "returned", "plan", "newsletter"}

    page.select_option("#explore-colour", "plan")
    assert sorted(coloured_rows(page)) == sorted(members(frame.plan))
    page.select_option("#explore-colour", "spend")
    shades = page.evaluate(f"{PLOT}.data.at(-1).marker.color")
    np.testing.assert_allclose(shades, frame.spend, rtol=1e-6)

    whole = x_range(page)
    drag(page)
    page.wait_for_function(f"{PLOT}.layout.xaxis.range[0] > {whole[0]}")
    zoomed = x_range(page)
    assert np.ptp(zoomed) < np.ptp(whole) / 2
    page.select_option("#explore-cluster", "1")
    assert coloured_rows(page)[-1] == members(result.labels)[1]
    assert x_range(page) == zoomed
    page.click("[data-title=Pan]")
    drag(page)
    page.wait_for_function(f"{PLOT}.layout.xaxis.range[0] < {zoomed[0]}")
    assert np.ptp(x_range(page)) == pytest.approx(np.ptp(zoomed))


def test_the_profile_table_sorts_by_value_with_blanks_last(tmp_path, browse):
    rows = "".join(
        f'<tr><th>{cluster}<td data-sort="{value}">'
        for cluster, value in enumerate([9, "", 100, -2.5])
    )
    script = (files("covey.report") / "scripts" / "sort.js").read_text("utf-8")
    (tmp_path / "t.html").write_text(
        f'<table id="profiles"><thead><tr><th>Cluster<th>spend<tbody>{rows}</table>'
        f"<script>{script}</script>"
    )
    page = browse(tmp_path / "t.html")
    for direction, order in (("descending", "2031"), ("ascending", "3021")):
        page.click("button:has-text('spend')")
        assert page.locator("tbody th").all_inner_texts() == list(order)
        assert page.inner_text(f"[aria-sort={direction}]") == "spend"
    page.click("button:has-text('spend')")
    assert page.locator("tbody th").all_inner_texts() == list("0123")


def test_another_answer(rng, explore):
    centres = np.array([[0, 0], [6, 0], [40, 0], [46, 0], [20, 40], [26, 40]])
    X = centres.repeat([50, 60, 70, 80, 100, 120], axis=0) + rng.normal(size=(480, 2))
    result = covey.cluster(X, scale="none")
    page = explore(result)
    page.select_option("#explore-answer", index=1)
    assert coloured_rows(page) == members(result.alternatives[0].labels)
    assert page.locator("#explore-cluster option").count() == 1 + result.alternatives[0].k


def test_markup_stays_text(rng, explore):
    frame = customers(rng)[["größe", "spend", "plan"]].replace({"basic": MARKUP})
    frame = frame.rename(columns={"spend": MARKUP})
    result = covey.cluster(frame, columns=["größe", MARKUP], k=3, method="kmeans")
    page = explore(result.rename({1: '"><img src=x>'}))
    assert '1 · "><img src=x>' in page.inner_text("#explore-keys")
    assert page.text_content(".ytitle") == MARKUP
    hover(page)
    assert f"plan: {MARKUP}" in page.inner_text("#explore-tip")
    page.select_option("#explore-colour", "plan")
    assert MARKUP in page.inner_text("#explore-keys")
    assert page.locator("#explore-figure :is(img, [href*=invalid])").count() == 0


def test_a_text_under_the_pointer(explore):
    texts = [f"{topic} {n} {MARKUP * 4}" for topic in ("refund", "parcel") for n in range(6)]
    page = explore(covey.cluster(texts, k=2, method="kmeans"))
    row = hover(page)
    assert page.text_content("#explore-tip div") == texts[row][:240] + "…"
    assert "refund" in page.inner_text("#explore-keys")


def test_a_thumbnail_under_the_pointer(rng, explore):
    images = rng.integers(256, size=(120, 8, 6), dtype=np.uint8)
    page = explore(covey.cluster_images(images, k=2))
    page.select_option("#explore-cluster", "1")
    row = coloured_rows(page)[0][-1]
    page.evaluate(f"{PLOT}.emit('plotly_hover', {{points: [{{customdata: {row}, bbox: {{}}}}]}})")
    pixels = page.locator("#explore-tip canvas").evaluate(
        "canvas => [...canvas.getContext('2d').getImageData(0, 0, 6, 8).data]"
    )
    assert pixels[::4] == images[row].ravel().tolist()


def test_many_rows_are_a_sample_drawn_by_webgl(rng, explore, monkeypatch):
    monkeypatch.setattr(explorer, "_MOST_ROWS", 4000)
    monkeypatch.setattr(explorer, "_MOST_DETAIL_BYTES", 50_000)
    frame = pd.DataFrame(rng.normal(size=(6000, 3)), columns=list("abc"))
    page = explore(covey.cluster(frame, k=2, method="kmeans"))
    assert page.evaluate(f"{PLOT}.data[1].type") == "scattergl"
    assert sum(map(len, coloured_rows(page))) == 4000
    caption = page.inner_text("#explore-figure figcaption")
    assert "a sample of 4,000" in caption
    assert "no room for 1 of the columns" in caption


def test_with_scripts_off_the_still_map_stays(tmp_path, rng, chromium):
    covey.cluster(customers(rng)).report(tmp_path / "r.html")
    with chromium.new_context(java_script_enabled=False, offline=True) as context:
        page = context.new_page()
        page.goto((tmp_path / "r.html").as_uri())
        assert page.is_visible("#map svg.chart")
        assert not page.is_visible("#explore-figure")


@pytest.mark.parametrize(("k", "is_by_neighbours"), [(3, False), (20, True)])
def test_the_layout_keeps_groups_apart(rng, k, is_by_neighbours):
    labels = rng.integers(k, size=2500)
    view = lay_out(8 * np.eye(40)[labels] + rng.normal(size=(2500, 40)), [], labels)
    assert (view.x_name == "") == is_by_neighbours
    middles = np.array([np.median(view.points[labels == label], axis=0) for label in range(k)])
    nearest = np.linalg.norm(view.points[:, None] - middles, axis=2).argmin(axis=1)
    assert np.mean(nearest == labels) > 0.95
