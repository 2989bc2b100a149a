"""A floor under the automatic choice, on generated tables of the kinds that people have."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import covey
from covey.choose.heaps import spread_ties
from covey.choose.judges import Proposal, _adjusted_rand


def segments(rng, count=900):
    kind = rng.choice(4, count, p=[0.35, 0.3, 0.2, 0.15])
    middles = np.array([[22, 3, 5, 30], [38, 4.4, 7, 12], [63, 3.6, 5.6, 3], [48, 5.2, 8.6, 20]])
    age, income, spend, visits = middles[kind].T
    columns = {
        "age": rng.normal(age, 3.5).round(),
        "income": rng.lognormal(income, 0.2).round(),
        "spend": rng.lognormal(spend, 0.3).round(2),
        "visits": rng.poisson(visits),
    }
    return pd.DataFrame(columns), kind


def with_zeros(rng):
    table, kind = segments(rng)
    for name in ("refund", "voucher"):
        table[name] = rng.lognormal(3, 0.5, len(kind)).round(2) * (rng.random(len(kind)) < 0.3)
    return table, kind


def with_zeros_where_it_counts(rng):
    table, kind = segments(rng)
    return table.assign(spend=table.spend * (rng.random(len(kind)) > 0.15)), kind


def blobs(rng, count, columns, k=3):
    kind, X = rng.integers(k, size=count), rng.normal(size=(count, columns))
    X[:, :2] += 2 * k * np.column_stack([f(2 * np.pi * kind / k) for f in (np.cos, np.sin)])
    return pd.DataFrame(X), kind


def repeated(rng, noise):
    table, kind = blobs(rng, 90, 5)
    return table.loc[table.index.repeat(8)] + rng.normal(0, noise, (720, 5)), kind.repeat(8)


def regions_by_year(rng):
    kind = np.arange(60) % 3
    regions = rng.normal(rng.normal(0, 4, (3, 8))[kind])
    return pd.DataFrame(rng.normal(regions.repeat(12, axis=0), 0.15)), kind.repeat(12)


def near_copies(rng):
    table, kind = blobs(rng, 600, 3)
    return table.assign(**{f"c{at}": rng.normal(table[2], 0.1) for at in range(8)}), kind


def survey(rng):
    kind = rng.integers(3, size=400)
    views = np.repeat([[4.3, 1.8, 3], [1.8, 4.3, 3], [3, 1.8, 4.6]], 4, axis=1)
    return pd.DataFrame(rng.normal(views[kind], 0.6).round().clip(1, 5)).add_prefix("Q"), kind


def categories(rng):
    kind = rng.integers(3, size=400)
    answers = np.where(rng.random((7, 400)) < 0.85, kind, rng.integers(3, size=(7, 400)))
    return pd.DataFrame(np.array(["red", "green", "blue"])[answers.T], columns=[*"abcdefg"]), kind


def many(rng):
    kind = rng.integers(14, size=1000)
    return pd.DataFrame(rng.normal(rng.normal(0, 2.5, (14, 16))[kind])), kind


GROUPED = {
    "segments": segments,
    "zeros": with_zeros,
    "zeros where it counts": with_zeros_where_it_counts,
    "noise columns": lambda rng: blobs(rng, 900, 25),
    "copies": lambda rng: repeated(rng, 0),
    "repeated measurements": lambda rng: repeated(rng, 0.05),
    "regions by year": regions_by_year,
    "near copies": near_copies,
    "survey": survey,
    "categories": categories,
    "many": many,
}
SHAPE = (800, 4)
STRUCTURELESS = {
    "zeros": lambda rng: rng.lognormal(4, 0.7, SHAPE).round(2) * (rng.random(SHAPE) < 0.6),
    "counts": lambda rng: rng.geometric(0.15, SHAPE),
    "prices": lambda rng: rng.choice(rng.lognormal(3, 1, 15).round() + 0.99, SHAPE),
    "ratings": lambda rng: rng.choice(5, SHAPE, p=[0.3, 0.05, 0.05, 0.2, 0.4]) + 1,
    "one trait": lambda rng: rng.normal(rng.normal(3, 1, (800, 1)), 0.8, SHAPE).round().clip(1, 5),
    "categories": lambda rng: rng.choice(["north", "south", "east"], SHAPE),
    "copies": lambda rng: rng.normal(size=(200, 4)).repeat(4, axis=0),
    "skewed": lambda rng: rng.lognormal(rng.normal(size=(800, 1)), 0.6, SHAPE),
}


@pytest.mark.parametrize("name", GROUPED)
def test_groups_are_found(rng, name):
    table, kind = GROUPED[name](rng)
    result = covey.cluster(table)
    assert result.k == kind.max() + 1
    assert adjusted_rand_score(kind, result.labels) > 0.9
    told = covey.cluster(table, k=result.k)
    assert adjusted_rand_score(kind, told.labels) > 0.9


@pytest.mark.parametrize("name", STRUCTURELESS)
def test_heaps_make_no_groups(rng, name):
    assert covey.cluster(pd.DataFrame(STRUCTURELESS[name](rng))).verdict == "none"


@pytest.mark.parametrize("columns", [1, 2, 8])
def test_a_dozen_rows_can_show_two_groups(rng, columns):
    X = rng.normal(size=(12, columns))
    assert covey.cluster(X).k == 1
    assert covey.cluster(X + 20 * (np.arange(12) % 2)[:, None]).sizes.tolist() == [6, 6]


def test_overlapping_classes_are_found_and_called_so(rng):
    kind = (rng.random(600) < 0.4).astype(int)
    X = rng.normal(size=(600, 12)) * (1 + kind[:, None]) + 1.4 * kind[:, None]
    result = covey.cluster(pd.DataFrame(X))
    assert (result.k, result.verdict) == (2, "overlapping")
    assert adjusted_rand_score(kind, result.labels) > 0.6


@pytest.mark.parametrize("columns", [2, 12])
def test_a_rare_far_group_is_found_in_every_row(rng, columns):
    X = rng.normal(size=(60_000, columns))
    X[:25, -1] += 30
    for result in (covey.cluster(X), covey.cluster(X, k=2)):
        assert (result.k, result.verdict) == (2, "separated")
        assert np.flatnonzero(result.labels == 1).tolist() == list(range(25))


def test_a_given_k_is_not_spent_on_crumbs(rng):
    level = rng.integers(3, size=900)
    X = np.vstack([rng.normal(1.6 * level[:, None], 1, (900, 6)), 12 * rng.normal(size=(4, 6))])
    result = covey.cluster(X, k=3)
    assert result.noise <= 4
    assert adjusted_rand_score(level, result.labels[:900]) > 0.75


def test_two_ways_to_divide_the_rows_are_both_offered(rng):
    pair, side = rng.integers(2, size=(2, 800))
    X = rng.normal(np.column_stack([14 * pair] * 4 + [6 * side] * 4))
    result = covey.cluster(X)
    answers = [result, *result.alternatives]
    for truth in (pair, 2 * pair + side):
        assert max(adjusted_rand_score(truth, answer.labels) for answer in answers) > 0.98
    np.testing.assert_array_equal(covey.cluster(X, alternative=1).labels, answers[1].labels)
    with pytest.raises(ValueError, match="no alternative"):
        covey.cluster(rng.normal(size=(300, 3)), alternative=1)


@given(st.integers(0, 1000), st.integers(1, 40))
def test_spreading_keeps_the_order_of_distinct_values(seed, levels):
    rng = np.random.default_rng(seed)
    values = rng.choice(rng.lognormal(size=levels), (200, 2))
    for column, spread in zip(values.T, spread_ties(values, rng)[0].T, strict=True):
        assert (np.diff(column[spread.argsort()]) >= 0).all()


@settings(max_examples=25)
@given(st.integers(0, 1000))
def test_agreement_is_the_adjusted_rand_index(seed):
    rng = np.random.default_rng(seed)
    proposals = [Proposal("", rng.integers(k, size=60)) for k in (2, 3, 7)]
    plain = [[adjusted_rand_score(a.labels, b.labels) for b in proposals] for a in proposals]
    np.testing.assert_allclose(_adjusted_rand(proposals, 3), plain, atol=1e-12)
