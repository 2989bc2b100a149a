"""The thread pool, and the choice of SIMD level."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from samples import run_python

import covey
from covey import DBSCAN, HDBSCAN, GaussianMixture, KMeans, _core
from covey._cpu import simd_levels


@pytest.mark.parametrize("level", [name for name in simd_levels() if name != _core.SIMD_LEVEL])
@pytest.mark.native_only
def test_the_kernel_tests_pass_at_the_other_simd_levels(level):
    code = f"""
        import sys, pytest
        from covey import _core
        assert _core.SIMD_LEVEL == {level!r}
        chosen = "kernels and not native_only"
        sys.exit(pytest.main(["-qx", "-m", chosen, {str(Path(__file__).parent)!r}]))
    """
    assert " passed" in run_python(code, COVEY_SIMD=level)


def test_an_unknown_simd_level_is_an_error():
    done = subprocess.run(
        [sys.executable, "-m", "covey", "--version"],
        env={**os.environ, "COVEY_SIMD": "avx9"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "COVEY_SIMD is 'avx9'" in done.stderr


def test_the_thread_count_follows_the_environment():
    report = "from covey import _core; print(_core.thread_count())"
    assert run_python(report, OMP_NUM_THREADS="3") == "3"
    if hasattr(os, "sched_setaffinity"):
        pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
        assert run_python(pin + report, OMP_NUM_THREADS="") == "1"


@pytest.mark.native_only
def test_a_forked_child_can_fit():
    code = """
        import os, numpy as np, covey
        X = np.random.default_rng(0).random((50_000, 4))
        fit = lambda: covey.KMeans(8, random_state=0).fit(X).inertia_
        before = fit()
        if os.fork() == 0:
            os._exit(fit() != before)
        print(os.wait()[1], fit() == before)
    """
    assert run_python(code, OMP_NUM_THREADS="4") == "0 True"


def test_fits_from_many_threads_agree(rng):
    X = rng.normal(6 * rng.integers(2, size=(6000, 1)), 1, (6000, 6))
    jobs = [
        lambda: KMeans(12, random_state=0).fit(X).cluster_centers_,
        lambda: covey.MiniBatchKMeans(5, random_state=0).fit(X).cluster_centers_,
        lambda: GaussianMixture(2, random_state=0).fit(X).covariances_,
        lambda: covey.PCA(2).fit_transform(X),
        lambda: DBSCAN(1.0).fit_predict(X),
        lambda: HDBSCAN(20).fit_predict(X),
    ]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda job: job().tobytes(), jobs * 4))
    assert found == [job().tobytes() for job in jobs] * 4


LONG_JOBS = {
    "dbscan": lambda X: DBSCAN(1.5).fit(X),
    "hdbscan": lambda X: HDBSCAN().fit(X[:, :12]),
    "ward": lambda X: covey.AgglomerativeClustering().fit(X),
    "average": lambda X: covey.AgglomerativeClustering(linkage="average").fit(
        np.tile(X[:5000], 80)
    ),
    "kmeans": lambda X: KMeans(40_000, init=X[:40_000]).fit(X),
    "mixture": lambda X: GaussianMixture(
        300,
        reg_covar=1,
        weights_init=np.full(300, 1 / 300),
        means_init=X[:300],
        precisions_init=[np.eye(48)] * 300,
    ).fit(X),
}


@pytest.mark.parametrize("job", LONG_JOBS)
@pytest.mark.native_only
def test_ctrl_c_stops_a_long_pass(rng, job):
    X = rng.random((400_000, 48), dtype=np.float32)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.7, os.kill, [os.getpid(), signal.SIGINT])
    started = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            LONG_JOBS[job](X)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - started < 0.7 + 1
    assert KMeans(2).fit(np.eye(2)).inertia_ == 0


def test_importing_covey_loads_nothing_heavy():
    code = "import sys, covey.cli; print({'numpy', 'sklearn', 'matplotlib'} & set(sys.modules))"
    assert run_python(code) == "set()"
