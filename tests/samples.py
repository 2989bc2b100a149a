"""Data for tests, and ways to compare results."""

import os
import subprocess
import sys
import textwrap

import numpy as np
from hypothesis import strategies as st


def groups(rng, centres, sd=1.0, size=100):
    centres = np.asarray(centres, dtype=float)
    truth = np.repeat(np.arange(len(centres)), size)
    return centres[truth] + sd * rng.standard_normal((len(truth), centres.shape[1])), truth


def same_partition(a, b):
    pairs = set(zip(np.asarray(a).tolist(), np.asarray(b).tolist(), strict=True))
    return len(pairs) == len({x for x, _ in pairs}) == len({y for _, y in pairs})


def same_clusters(a, b):
    """The same partition, and the same noise."""
    return same_partition(a, b) and np.array_equal(a == -1, b == -1)


@st.composite
def tables(draw, rows=(2, 300), columns=(1, 2, 3, 4, 5, 8, 9, 17, 40, 150)):
    """Rows of many shapes, types and kinds, with a generator to draw more from."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = int(rng.integers(rows[0], rows[1] + 1)), draw(st.sampled_from(columns))
    kind = draw(st.sampled_from(["normal", "groups", "integers", "duplicates", "far", "outlier"]))
    X = rng.standard_normal(shape)
    if kind in ("groups", "far"):
        X += 8 * rng.standard_normal((6, shape[1]))[rng.integers(6, size=shape[0])]
    if kind == "far":
        X += rng.choice([-2e4, 2e4], size=(shape[0], 1))
    if kind == "duplicates":
        X = X[rng.integers(shape[0] // 4 + 1, size=shape[0])]
    if kind == "outlier":
        X[rng.integers(shape[0])] *= 1e9
    if kind == "integers":
        X = rng.integers(6, size=shape)
    types = [np.float64, np.float32] + [np.uint8] * (kind == "integers")
    return X.astype(draw(st.sampled_from(types))), rng


def _read_only_map(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


def _unaligned(X, folder):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


# Each holds the same values, provided that those are integers from 0 to 255.
STORAGES = {
    "fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda X, _: X[::-1, ::-1].copy()[::-1, ::-1],
    "memmap": _read_only_map,
    "unaligned": _unaligned,
    "list": lambda X, _: X.tolist(),
    **{
        dtype: lambda X, _, dtype=dtype: X.astype(dtype)
        for dtype in (">f8", ">f4", "uint8", "float16", "float32", "int64", "object")
    },
}


def run_python(code, **environment):
    """Run code in a new interpreter, and return what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=500,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def extra_bytes(setup, work):
    """How far `work` raises a new process's memory above what it holds after `setup`."""
    code = f"""
import numpy as np, covey
def field(name):
    return 1024 * int(open("/proc/self/status").read().split(name)[1].split()[0])
rng = np.random.default_rng(0)
{setup}
open("/proc/self/clear_refs", "w").write("5")
before = field("VmRSS:")
{work}
print(field("VmHWM:") - before)
"""
    return int(run_python(code))


def dataset_of(data, **options):
    """The preprocessed rows, for the keywords of `covey.cluster`."""
    from covey.options import Options
    from covey.pipeline.run import read_dataset

    return read_dataset(data, Options.among(options))


def customers(rng, count=240):
    """Three segments, among the columns that an export brings with it."""
    import pandas as pd

    segment = rng.choice(3, count, p=[0.5, 0.3, 0.2])
    return pd.DataFrame(
        {
            "customer_id": 1000 + np.arange(count),
            "name": [f"Zoë {row}, Esq." for row in range(count)],
            "zip": rng.choice(["02134", "10001", "94110"], count),
            "größe": rng.normal(np.array([25, 45, 65])[segment], 3).round(1),
            "spend": rng.lognormal(np.array([5.0, 6.5, 9.0])[segment], 0.25).round(2),
            "returned": rng.normal(np.array([30, 5, 15])[segment], 2).round(1),
            "plan": np.array(["basic", "plus", "gold"])[segment],
            "newsletter": rng.integers(2, size=count),
            "signup": (np.datetime64("2020-01-01") + rng.integers(900, size=count)).astype(str),
            "country": "US",
            "segment": segment,
        }
    )
