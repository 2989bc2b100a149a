"""From a CSV file of a million rows to a labelled one, as whole processes; and --help."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.race import environment

ROWS, RUNS = 1_000_000, 3

# What a careful analyst would write, with no report. It reads cells as text, which keeps each as
# it was, or lets pandas parse them; the quicker way counts.
SCRIPT = """
import sys
import numpy as np, pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler
source, output, as_text, used, *logged = sys.argv[1:]
table = pd.read_csv(source, dtype=str if as_text == "True" else {"zip": str})
X = table[used.split(",")]
if "spend" in X:
    X["spend"] = X["spend"].str.replace("[$,]", "", regex=True)
X = X.astype(float)
X[logged] = np.log(X[logged])
X = StandardScaler().fit_transform(X.fillna(X.median()))
model = KMeans(5, random_state=0).fit(X)
near = np.sort(model.transform(X), axis=1)
table["cluster"] = model.labels_
table["confidence"] = (near[:, 1] / (near[:, 0] + near[:, 1])).round(6)
table.to_csv(output, index=False)
"""


def numbers(rng: np.random.Generator) -> tuple[pd.DataFrame, list[str]]:
    values = rng.normal(0, 3, (5, 12))[rng.integers(5, size=ROWS)] + rng.normal(size=(ROWS, 12))
    table = pd.DataFrame(values.round(4), columns=[f"x{place}" for place in range(12)])
    return table, [",".join(table.columns)]


def customers(rng: np.random.Generator) -> tuple[pd.DataFrame, list[str]]:
    z = rng.normal(0, 3, (5, 6))[rng.integers(5, size=ROWS)] + rng.normal(size=(ROWS, 6))
    table = pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "name": [f"Customer {row}" for row in range(ROWS)],
            "zip": [f"{code:05}" for code in rng.integers(99999, size=ROWS)],
            "age": (45 + 2.5 * z[:, 0]).round(),
            "income": np.where(rng.random(ROWS) < 0.05, np.nan, np.exp(11 + z[:, 1] / 4).round()),
            "visits": (30 + 2 * z[:, 2]).round().astype(int),
            "spend": [f"${amount:,.2f}" for amount in np.exp(7 + z[:, 3] / 3)],
            "basket": (20 + z[:, 4]).round(2),
            "score": z[:, 5].round(3),
            "channel": rng.choice(["web", "store", "app"], ROWS),
            "newsletter": rng.integers(2, size=ROWS),
            "signup": (np.datetime64("2020-01-01") + rng.integers(2000, size=ROWS)).astype(str),
        }
    )
    return table, ["age,income,visits,spend,basket,score", "income", "spend"]


def measured(*commands: tuple[object, ...]) -> list[tuple[float, float]]:
    """Each Python command's least seconds and peak gigabytes, over several runs taken in turn."""
    runs = np.array([[_run(*command) for command in commands] for _ in range(RUNS)])
    return list(zip(runs[..., 0].min(axis=0), runs[..., 1].max(axis=0), strict=True))


def _run(*arguments: object) -> list[float]:
    # A child's peak starts from its parent's size, so a small process stands in between.
    starter = (
        "import resource, subprocess, sys, time; started = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - started, resource.getrusage(-1).ru_maxrss * 1024e-9)"
    )
    command = [sys.executable, "-c", starter, sys.executable, *map(str, arguments)]
    return list(map(float, subprocess.check_output(command, env=environment("")).split()))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, ours, theirs, report = (
            Path(folder, n) for n in ("in.csv", "a.csv", "b.csv", "r.html")
        )
        for make in (numbers, customers):
            table, used = make(np.random.default_rng(0))
            table.to_csv(source, index=False)
            options = ("-k", 5, "--method", "kmeans", "-o", ours, "--report", report)
            covey, *scripts = measured(
                ("-m", "covey", "cluster", source, *options),
                *(("-c", SCRIPT, source, theirs, way, *used) for way in (False, True)),
            )
            script = min(scripts)
            a, b = (pd.read_csv(path, dtype=str) for path in (ours, theirs))
            shared = pd.crosstab(a["cluster"], b["cluster"]).max(axis=1).sum() / ROWS
            print(
                f"{make.__name__}: covey {covey[0]:.2f} s, {covey[1]:.2f} GB; "
                f"script {script[0]:.2f} s, {script[1]:.2f} GB; ratio {script[0] / covey[0]:.2f}; "
                f"report {report.stat().st_size / 1e6:.2f} MB; {shared:.1%} of labels agree; "
                f"cells {'equal' if a.iloc[:, :12].equals(b.iloc[:, :12]) else 'DIFFER'}"
            )
    (ours_help, _), (load, _) = measured(
        ("-m", "covey", "--help"), ("-c", "import sklearn.cluster")
    )
    print(f"--help {ours_help:.3f} s; import sklearn.cluster {load:.3f} s; {ours_help / load:.2f}")


if __name__ == "__main__":
    main()
