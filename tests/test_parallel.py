"""The steps over all rows that run on all threads, against NumPy."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from covey import _core
from covey.model.fit import cluster_means
from covey.rows.checks import matrix_of
from covey.rows.parallel import gathered, numbered_in_order

pytestmark = [pytest.mark.kernels, pytest.mark.usefixtures("threads")]

COUNTS = (1, 50, 5000, 70_001)


@pytest.fixture(params=[1, 5])
def threads(request):
    with threadpool_limits(request.param):
        yield


@pytest.mark.parametrize("dtype", ["?", "i2", "i4", "f8", ">f4"])
@pytest.mark.parametrize("shape", [(), (2,), (3,), (7,)])
def test_gathering_is_indexing(rng, dtype, shape):
    table = rng.integers(3, size=(999, *shape)).astype(dtype)
    places = rng.integers(-999, 999, (9000, 2))
    for given in (places, places.astype("i4")[:, 0], np.abs(places + 1).astype("u4") // 2):
        np.testing.assert_array_equal(gathered(table, given), table[given], strict=True)
        np.testing.assert_array_equal(gathered(table[::-1], given), table[::-1][given])
    with pytest.raises(IndexError):
        gathered(table, places + 1)


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 1])
def test_nonzero(rng, count, share):
    mask = rng.random(count) < share
    np.testing.assert_array_equal(_core.nonzero(mask), np.flatnonzero(mask), strict=True)


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("kinds", [3, 20_000])
def test_groups_are_numbered_by_their_first_leader(rng, count, kinds):
    groups, leaders = rng.integers(-1, kinds, count, np.int32), rng.random(count) < 0.5
    order = list(dict.fromkeys(groups[leaders & (groups >= 0)].tolist()))
    numbers = {group: number for number, group in enumerate(order)}
    labels, used = numbered_in_order(groups, leaders)
    assert used.tolist() == order
    assert labels.tolist() == [numbers.get(group, -1) for group in groups.tolist()]


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("levels", [1, 6, 400])
def test_distinct_rows_come_in_order_with_their_weights(rng, count, levels):
    X, weights = rng.integers(levels, size=(count, 2)).astype(float), rng.random(count)
    matrix = matrix_of(X, weights)
    firsts, kinds, totals = matrix.distinct(count)
    np.testing.assert_array_equal(firsts, np.sort(np.unique(X @ [1, levels], return_index=True)[1]))
    np.testing.assert_array_equal(X[firsts][kinds], X)
    np.testing.assert_array_equal(totals, np.bincount(kinds, weights))
    assert matrix.distinct(len(firsts)) is not None
    assert matrix.distinct(len(firsts) - 1) is None


@pytest.mark.parametrize("scale", [1, 1e-310])
def test_weighted_means_leave_noise_out(rng, scale):
    X, labels = rng.normal(1e6, 1, (30_000, 5)), rng.integers(-1, 4, 30_000)
    weights = rng.integers(1, 9, len(X))
    expected = [np.average(X[labels == j], 0, weights[labels == j]) for j in range(4)]
    np.testing.assert_allclose(cluster_means(X, labels, scale * weights), expected, rtol=1e-13)


@pytest.mark.parametrize("levels", [1, 4, 300, 10**9])
def test_condensing_a_path_ignores_the_order_of_its_edges(rng, levels):
    count, size = 20_000, 3
    lengths = rng.integers(levels, size=count - 1).astype(float) ** 5
    ends = np.column_stack([np.arange(count - 1), np.arange(1, count)]).astype(np.uint32)
    parents, births, homes, exits = found = _core.condense(ends, lengths, size)
    # A point is in a cluster once any run of that many points that holds it is joined.
    runs = np.pad(np.maximum(lengths[:-1], lengths[1:]), size - 1, constant_values=np.inf)
    np.testing.assert_array_equal(exits, np.min([runs[:-2], runs[1:-1], runs[2:]], axis=0))
    assert (exits < births[homes]).all()
    assert 1 not in np.bincount(parents[:-1])
    order = rng.permutation(count - 1)
    for ours, again in zip(found, _core.condense(ends[order], lengths[order], size), strict=True):
        np.testing.assert_array_equal(ours, again)
