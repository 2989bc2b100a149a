"""Every informative column counts, each in its own way, and the others are named."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from samples import dataset_of
from sklearn.metrics import adjusted_rand_score

import covey
from covey.model.imputer import impute

GROUP = np.arange(240) % 2


@pytest.fixture
def frame(rng):
    return pd.DataFrame({"x": rng.normal(10 * GROUP), "y": rng.normal(-10 * GROUP)})


def column_of(data, name, **options):
    return next(c for c in dataset_of(data, **options).columns if c.name == name)


def fitted(data, tmp_path, k=2):
    """A result, once its saved model has labelled the rows as it did."""
    result = covey.cluster(data, method="kmeans", k=k)
    result.save(tmp_path / "model.covey")
    np.testing.assert_array_equal(covey.load(tmp_path / "model.covey").predict(data), result.labels)
    return result


def test_a_related_category_counts_and_an_unrelated_one_is_named(frame, rng, tmp_path):
    frame = frame.assign(plan=np.array(["a", "b"])[GROUP], shop=rng.choice(list("pqr"), 240))
    result = fitted(frame, tmp_path)
    assert result.columns == ["x", "y", "plan=a", "plan=b"]
    assert set(result.features[:, 2]) == {0, 1.2}
    np.testing.assert_allclose(np.sort(result.centers[:, 2]), [0, 1], atol=1e-9)
    assert "Left out (no clear link to the other columns): 'shop'." in result.summary()
    assert covey.cluster(frame, eps=2).columns == ["x", "y"]


def test_a_category_of_many_levels_only_describes(frame):
    towns = [f"town {row % 30}" for row in range(240)]
    assert column_of(frame.assign(town=towns), "town").reason == "too many levels"


def test_small_whole_numbers_are_codes_or_amounts(frame, rng):
    cells = 1 + 2 * GROUP + rng.integers(2, size=240)
    frame = frame.assign(region=cells, rating=cells, children=rng.binomial(4, 0.3, 240))
    uses = {c.name: c.use for c in dataset_of(frame, scale="standard").columns}
    assert [uses[n] for n in ("region", "rating", "children")] == ["one_hot", *["standard"] * 2]


def test_imputed_flags_keep_their_two_values(rng):
    flags = 1.2 * np.eye(3)[rng.integers(3, size=240)]
    flags[GROUP == 1] = np.nan
    filled = impute(np.column_stack([rng.normal(50 * GROUP), flags]))[:, 1:]
    assert set(filled.ravel()) == {0, 1.2}
    assert (filled.sum(axis=1) == 1.2).all()


@pytest.mark.parametrize(
    "levels",
    [
        "Strongly disagree|Disagree|Neither agree nor disagree|Agree|Strongly agree",
        "VERY DISSATISFIED|SOMEWHAT DISSATISFIED|NEUTRAL|SOMEWHAT SATISFIED|VERY SATISFIED",
        "Not at all important|Slightly important|Moderately important|Extremely important",
        "Not at all|A little|Moderately|Very much",
        "never|rarely|sometimes|often|always",
        "Never|Monthly|Weekly|Daily",
        "Very poor|Poor|Fair|Good|Very good|Excellent",
        "XS|S|M|L|XL",
        "very_low|low|medium|high",
        "1 - Poor|2|3|4|5 - Splendid",
        "Under 18|18-24|25-34|65+",
        "Less than $25,000|$25,000 to $49,999|$100,000 or more",
        "0|1|2|3+",
        "-|+|++",
    ],
)
def test_a_worded_scale_is_ordered(rng, tmp_path, levels):
    levels = levels.split("|")
    steps = rng.integers(len(levels), size=240)
    frame = pd.DataFrame({"x": rng.normal(steps, 0.1), "answer": np.array(levels)[steps]})
    result = fitted(frame, tmp_path, k=len(levels))
    assert result.columns == ["x", "answer"]
    np.testing.assert_allclose(result.centers[result.labels, 1], steps + 1)


def test_an_ordered_categorical_keeps_its_order_and_no_opinion_is_missing(frame):
    steps = np.arange(240) % 4
    frame["metal"] = pd.Categorical.from_codes(steps, ["tin", "bronze", "silver", "gold"], True)
    frame["view"] = np.array(["Agree", "Don't know", "Disagree", "Neutral"])[steps]
    np.testing.assert_array_equal(column_of(frame, "metal").values, steps + 1)
    np.testing.assert_array_equal(column_of(frame, "view").values[:4], [3, np.nan, 1, 2])


@pytest.mark.parametrize("levels", ["red|green|blue", "6-12 months|1-2 years|3-5 years"])
def test_other_levels_have_no_order(frame, levels):
    assert not column_of(frame.assign(c=levels.split("|") * 80), "c").is_ordered


@pytest.mark.parametrize("mark", ["x", "Tea", 1, True])
def test_a_blank_tick_box_is_a_no(frame, tmp_path, mark):
    frame["Drinks tea"] = [mark, None] * 120
    result = fitted(frame, tmp_path)
    assert result.columns[-1] == "Drinks tea=blank"
    np.testing.assert_array_equal(result.features[:, -1], 1.2 * GROUP)
    np.testing.assert_array_equal(result.predict(frame[1::2]), result.labels[1::2])


@pytest.mark.parametrize(
    ("name", "low", "high", "why"),
    [
        ("ORDERNUMBER", 7000, 7060, "ids"),
        ("studentid", 1, 90, "ids"),
        ("Unnamed: 0", 0, 80, "ids"),
        ("Month", 1, 13, "part of a date"),
        ("order_dow", 0, 7, "part of a date"),
        ("DayOfYear", 1, 366, "part of a date"),
        ("Year", 2015, 2020, "part of a date"),
        ("created", 45000.5, 45900, "dates"),
        ("survey_weight", 100.5, 900, "a sampling weight"),
        ("weight", 0.8, 1.2, "a sampling weight"),
        ("Duration (in seconds)", 60, 900, "a survey's metadata"),
        ("Progress", 50, 101, "a survey's metadata"),
        ("weight", 50.5, 90, None),
        ("cups per day", 1, 13, None),
        ("visits_last_month", 1, 13, None),
    ],
)
def test_what_is_no_trait_of_a_row_is_left_out(frame, rng, name, low, high, why):
    frame[name] = (rng.integers if isinstance(low, int) else rng.uniform)(low, high, 240)
    dataset = dataset_of(frame.assign(ResponseId=[f"R_{row}" for row in range(240)]))
    assert (name in dataset.preprocessor.names) == (why is None)
    assert why is None or any(f"({why}): {name!r}" in note for note in dataset.left_out)


def test_a_duration_outside_a_survey_counts(frame, rng):
    assert column_of(frame.assign(duration=rng.integers(60, 900, 240)), "duration").use


def test_a_repeating_index_is_left_out(frame, tmp_path):
    frame.set_axis(np.arange(240) % 80).to_csv(tmp_path / "t.csv")
    assert dataset_of(tmp_path / "t.csv").preprocessor.names == ["x", "y"]


@pytest.mark.parametrize(
    ("name", "period", "start"), [("hour", 24, 0), ("wind_dir", 360, 0), ("angle", 2 * np.pi, -0.5)]
)
def test_hours_and_angles_wrap_round(rng, tmp_path, name, period, start):
    turns = (rng.normal(GROUP / 2, 0.04) - start) % 1 + start
    result = fitted(pd.DataFrame({name: turns * period}), tmp_path)
    assert adjusted_rand_score(GROUP, result.labels) == 1
    medians = np.array([profile.medians[name] for profile in result.profiles()])
    for middles in (result.centers[:, 0], medians):
        found = np.exp(2j * np.pi * middles[result.labels[:2]] / period)
        np.testing.assert_allclose(found, [1, -1], atol=0.1)
    assert result.profiles()[0].description.startswith(f"{name} around")
    result.report(tmp_path / "report.html")


def test_the_command_describes_clusters_with_an_hour_in_words(frame, rng, command):
    frame.assign(hour=rng.normal(12 * GROUP, 2).round() % 24).to_csv("t.csv", index=False)
    assert "hour around 12" in command.run("cluster", "t.csv", "-k", 2)[1]


@pytest.mark.parametrize("code", [99, 98, -1, 9])
def test_a_code_outside_a_rating_scale_is_missing(frame, rng, code):
    frame["rating"] = rng.integers(1, 6, 240)
    coded = frame.assign(rating=frame.rating.mask(np.arange(240) < 9, code))
    assert column_of(coded, "rating").remark == f"9 missing, counting {code}"
    result = covey.cluster(frame, method="kmeans", k=2)  # of rows that had no such code
    blank = coded.replace({"rating": {code: np.nan}})
    np.testing.assert_array_equal(*(result.assign(new).confidence for new in (coded, blank)))


@pytest.mark.parametrize(
    ("name", "cells"),
    [("price", [999, *range(5, 64)]), ("score", range(1, 11)), ("change", [-1, 0, 1])],
)
def test_the_same_numbers_are_values_elsewhere(frame, name, cells):
    assert column_of(frame.assign(**{name: np.resize(cells, 240)}), name).known.all()


def test_a_minus_beside_a_plus_is_a_level(frame, tmp_path):
    frame["marker"] = np.array(["+", "-"])[GROUP]
    result = fitted(frame, tmp_path)
    assert result.columns[2:] == ["marker=+", "marker=-"]
    assert (result.predict(frame[1::2]) == result.labels[1]).all()


@pytest.mark.parametrize(
    ("names", "spreads"),
    [
        (["PC1", "PC2", "PC3"], [9, 3, 1]),
        (["sales 2019", "sales 2020", "sales 2021"], [1, 3, 9]),
        (["03:00", "9:30", "18:00"], [1, 3, 9]),
        (["kwh_hour_3", "kwh_hour_9", "kwh_hour_18"], [1, 3, 9]),
        (list("abcdefghijkl"), np.linspace(1, 1.8, 12)),
    ],
)
def test_columns_in_one_unit_keep_their_proportions(rng, names, spreads):
    frame = pd.DataFrame(rng.normal(0, spreads, (240, len(names))), columns=names)
    values = dataset_of(frame.assign(income=rng.normal(5e4, 1e4, 240))).values
    own = frame.std(ddof=0)
    np.testing.assert_allclose(values.std(axis=0), [*own / np.sqrt(np.mean(own**2)), 1])


def test_many_counts_are_shares_of_their_row(rng, tmp_path):
    means = rng.lognormal(4, 1.5, 150) * np.where(rng.random((2, 150)) < 0.2, 3, 1)
    counts = rng.poisson(means[GROUP[:40]] * rng.lognormal(0, 0.8, (40, 1)))
    result = fitted(frame := pd.DataFrame(counts).add_prefix("g"), tmp_path)
    assert adjusted_rand_score(GROUP[:40], result.labels) == 1
    np.testing.assert_array_equal(result.predict(frame * 50), result.labels)


def test_lists_never_silently_displace_other_columns(frame, rng):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(rng.normal(size=(240, 2, 4)))
    result = covey.cluster(pa.table(frame).append_column("e", tensors), method="kmeans", k=2)
    assert result.centers.shape == (2, 8)
    assert "left out 'x', 'y'" in result.summary()
    frame["history"] = [list(rng.random(row % 5)) for row in range(240)]
    assert covey.cluster(frame, method="kmeans", k=2).columns == ["x", "y"]
