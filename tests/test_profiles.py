"""Profiles say what is true of a cluster, against the other rows."""

import numpy as np
import pandas as pd
import pytest

import covey


def test_ratings_are_told_by_the_share_agreeing(rng):
    is_keen = np.arange(300) < 200
    answers = rng.normal(np.where(is_keen, 4.2, 1.8)[:, None], 0.7, (300, 6)).round().clip(1, 5)
    table = pd.DataFrame(answers.astype(int)).add_prefix("Q")
    result = covey.cluster(table, k=2, method="kmeans")
    keen = result.profiles()[0]
    assert keen.agreeing["Q0"] == pytest.approx((table.Q0[result.labels == 0] >= 4).mean())
    assert "answer 4 or 5" in keen.traits[0]
    assert keen.contrasts["Q0"] > 0.8


def test_a_series_is_told_by_its_peak(rng):
    peaks, hours = np.repeat([19, 8], [120, 80]), np.arange(24)
    load = 1 + 3 * np.exp(-np.square(hours - peaks[:, None])) + rng.normal(0, 0.1, (200, 24))
    table = pd.DataFrame(load, columns=[f"{hour:02}:00" for hour in hours])
    evening, morning = covey.cluster(table, k=2, method="kmeans").profiles()
    assert "peaks at 19:00" in evening.description
    assert "peaks at 08:00" in morning.description


def test_the_page_gives_a_rule_that_fits(rng, tmp_path):
    spend = np.append(rng.uniform(100, 2500, 150), rng.uniform(3400, 6000, 50))
    table = pd.DataFrame({"spend": spend, "age": rng.normal(np.where(spend > 3000, 50, 40), 9)})
    result = covey.cluster(table, k=2, method="kmeans", scale="none")
    result.report(tmp_path / "r.html")
    assert "spend over 3,000" in (tmp_path / "r.html").read_text()
