"""Fits in several threads at once, and forks in the middle of them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from samples import run_python
from threadpoolctl import threadpool_info, threadpool_limits

import covey
from covey import _blas
from covey._cached import cached_property

PATIENCE = 60  # seconds, after which a hang is a failure
X = np.random.default_rng(0).normal(size=(200, 3)) + 8 * (np.arange(200) % 2)[:, None]


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def three_blas_threads():
    with threadpool_limits(3, user_api="blas"):
        if blas_threads() != {3}:
            pytest.skip("threadpoolctl does not control this BLAS")
        yield


@contextmanager
def fit_in_another_thread():
    """Pauses a fit midway. Gives a function that ends it, and returns the BLAS threads it saw."""
    paused, resumed, seen = threading.Event(), threading.Event(), set()

    def pause(step):
        paused.set()
        assert resumed.wait(PATIENCE)
        seen.update(blas_threads())

    def finish():
        resumed.set()
        fit.result()
        return seen

    with ThreadPoolExecutor(1) as pool:
        fit = pool.submit(covey.GaussianMixture(2, random_state=0, callback=pause).fit, X)
        assert paused.wait(PATIENCE)
        yield finish


@pytest.mark.usefixtures("three_blas_threads")
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_fits_that_end_in_any_order_leave_blas_as_it_was(order):
    with fit_in_another_thread() as first, fit_in_another_thread() as second:
        assert [(first, second)[index]() for index in order] == [{1}, {1}]
    assert blas_threads() == {3}


@pytest.mark.usefixtures("three_blas_threads")
def test_a_limit_that_the_program_lifts_during_a_fit_stays_lifted():
    limit = threadpool_limits(2, user_api="blas")
    with fit_in_another_thread() as finish:
        limit.restore_original_limits()
        finish()
    assert blas_threads() == {3}


@pytest.mark.usefixtures("three_blas_threads")
def test_a_fit_that_fails_leaves_blas_as_it_was():
    with pytest.raises(ZeroDivisionError):
        covey.GaussianMixture(2, callback=lambda step: 1 / 0).fit(X)
    assert blas_threads() == {3}


def test_a_blas_with_a_count_for_each_thread_is_limited_and_restored_in_each(monkeypatch):
    class Mkl(threading.local):
        internal_api, num_threads = "mkl", 4

        def set_num_threads(self, count):
            self.num_threads = count

    library, seen = Mkl(), []
    monkeypatch.setattr(_blas, "_libraries", lambda with_scipy: [library])
    with fit_in_another_thread() as finish:
        covey.GaussianMixture(2, callback=lambda step: seen.append(library.num_threads)).fit(X)
        after = library.num_threads
        finish()
    assert (set(seen), after) == ({1}, 4)


def test_two_objects_compute_a_cached_property_at_once():
    both_inside = threading.Barrier(2, timeout=PATIENCE)

    class Meeting:
        @cached_property
        def place(self):
            return both_inside.wait()

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(lambda meeting: meeting.place, [Meeting(), Meeting()])) == {0, 1}


def test_whole_jobs_in_several_threads_give_the_same_bits(rng):
    table = pd.DataFrame(np.where(rng.random(X.shape) < 0.05, np.nan, X), columns=list("abc"))
    picture = rng.integers(256, size=(16, 16, 3), dtype=np.uint8)
    jobs = [
        lambda: covey.cluster(table).confidence,
        lambda: covey.cluster(X, method="gmm", pca=2).centers,
        lambda: covey.cluster(X, method="spectral").confidence,
        lambda: covey.segment(picture, k=3).labels,
    ]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda job: job().tobytes(), jobs * 2))
    assert found == [job().tobytes() for job in jobs] * 2


@pytest.mark.native_only
def test_a_child_forked_during_the_first_imports_or_a_fit_can_fit_and_has_blas_back():
    code = f"""
        import os, signal, sys, threading
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np, covey
        from threadpoolctl import threadpool_info

        X = np.random.default_rng(0).normal(size=(200, 3)) + 8 * (np.arange(200) % 2)[:, None]
        importing, fitting, forked = (threading.Event() for _ in range(3))
        sys.addaudithook(
            lambda event, about: event == "import" and about[0] == "scipy" and importing.set()
        )

        def blas_threads():
            pools = threadpool_info()
            return {{pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}}

        def pause(step):
            fitting.set()
            forked.wait()

        def child_status(moment):
            assert moment.wait({PATIENCE})
            if os.fork() == 0:
                signal.alarm({PATIENCE})
                sizes = np.bincount(covey.GaussianMixture(2).fit_predict(X)).tolist()
                os._exit((sizes, blas_threads()) != ([100, 100], before))
            return os.wait()[1]

        before = blas_threads()
        with ThreadPoolExecutor(3) as pool:
            fits = [
                pool.submit(lambda: covey.GaussianMixture(2, callback=pause).fit(X)),
                pool.submit(lambda: covey.KMeans(2).fit(X)),
                pool.submit(lambda: covey.PCA(2).fit(X)),
            ]
            try:
                print(child_status(importing), child_status(fitting))
            finally:
                forked.set()
        print([fit.exception() for fit in fits], blas_threads() == before)
    """
    assert run_python(code, OMP_NUM_THREADS="2") == "0 0\n[None, None, None] True"
