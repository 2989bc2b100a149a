"""The other answers: how they are told, and that each is a whole result."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import covey
from covey.methods import method_named
from covey.model.fit import Fit, cluster_means
from covey.model.model import Model
from covey.model.predictors import Centres

BY_AGE = [[0, 0], [10, 0], [20, 0]]


@pytest.fixture
def table(rng):
    age = rng.choice([0, 10, 20], 600, p=[0.5, 0.3, 0.2])
    places = np.column_stack([age, rng.choice([-5, 5], 600)]) + rng.normal(0, 0.5, (600, 2))
    return pd.DataFrame(places, columns=["age", "spend"])


@pytest.fixture
def offer(monkeypatch):
    """Makes the automatic method answer with these sets of centres, whatever the data."""

    def install(*answers):
        def fit(problem, params):
            models = [Model.of(Centres(np.array(centres, float))) for centres in answers]
            model = models.pop(params.alternative)
            labels = model.predict(problem.values)[0]
            found = Fit(labels, cluster_means(problem.values, labels), model, verdict="separated")
            return replace(found, alternatives=tuple(models))

        monkeypatch.setattr(method_named("auto"), "resolve", lambda problem, params: (params, ""))
        monkeypatch.setattr(method_named("auto"), "fit", fit)

    return install


@pytest.mark.parametrize(
    ("centres", "line"),
    [
        ([[0, -3], [0, 3], [10, 0], [20, 0]], "4 clusters: splits cluster 0, mainly by spend"),
        ([[0, 0], [12, 0]], "2 clusters: joins 1 and 2"),
        ([[10, -5], [10, 5]], "2 clusters: cuts across them, mainly by spend"),
        (
            [[0, -3], [0, 3], [12, 0]],
            "3 clusters: joins 1 and 2; splits cluster 0, mainly by spend",
        ),
        ([[0, 0], [12, -3], [12, 3]], "3 clusters: regroups the rows of 1 and 2, mainly by spend"),
    ],
)
def test_a_line_says_how_an_alternative_differs(offer, table, centres, line):
    offer(BY_AGE, centres)
    result = covey.cluster(table, scale="none")
    assert [other.difference for other in result.alternatives] == [line]
    assert f"`alternative=1`: {line}." in result.summary()


def test_a_line_counts_the_rows_that_leave_a_kept_cluster(offer, table):
    offer(BY_AGE, [[0, 0], [18.6, 0]])
    age = table.age[table.age.between(5, 15)]
    share = (age < 9.3).sum() / len(table)
    line = f"2 clusters: joins 1 and 2; moves about {share:.0%} of the rows"
    assert covey.cluster(table, scale="none").differences == {1: line}


def test_a_part_that_joins_a_small_cluster_is_not_called_split_off(offer, table):
    offer([[0, 0], [10, 0]], [[0, -5], [0, 5]])
    few = table[table.age.between(5, 15) & (table.spend > 0)].head(10)
    result = covey.cluster(pd.concat([table[table.age < 5], few]), scale="none")
    assert result.differences == {1: "2 clusters: regroups the rows of 0, mainly by spend"}


def test_an_alternative_is_what_the_option_gives(offer, table, tmp_path):
    offer(BY_AGE, [[0, 0], [12, 0]], [[10, -5], [10, 5]])
    table.loc[:20, "spend"] = np.nan
    options = {"scale": "none", "weights": np.arange(600) % 3}
    result = pickle.loads(pickle.dumps(covey.cluster(table, **options, progress=lambda *_: None)))
    assert len(result.alternatives) == 2
    for number, other in enumerate(result.alternatives, 1):
        taken = covey.cluster(table, alternative=number, **options)
        assert other.to_dict() == taken.to_dict()
        assert list(taken.differences) == [0, 3 - number]
        np.testing.assert_array_equal(other.labels, taken.labels)
        other.save(tmp_path / "m.covey")
        loaded = covey.load(tmp_path / "m.covey")
        np.testing.assert_array_equal(loaded.predict(table), other.labels)
        assert loaded.alternatives == other.assign(table).alternatives == []


def test_the_command_lists_them(offer, table, command, browse):
    offer(BY_AGE, [[0, 0], [12, 0]])
    table.to_csv("t.csv", index=False)
    line, arguments = "2 clusters: joins 1 and 2", ("cluster", "t.csv", "--scale", "none")
    found = command.json(*arguments, "--report", "r.html")
    assert found["alternatives"] == [{"alternative": 1, "difference": line}]
    assert browse("r.html").inner_text("#alternatives") == f"--alternative 1 gives {line}."
    assert command.json(*arguments, "--alternative", 1)["k"] == 2
