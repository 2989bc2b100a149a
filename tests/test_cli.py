"""The commands, run as a user would."""

import os
import pty
import re
import select
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from samples import groups

from covey.cli import main
from covey.outputs.files import replacing

TABLE = "id,x,cluster\n007,1.0,a\n008,1.2,b\n009,1.1,=c\n010,9.0,d\n011,9.5,e\n"


@pytest.fixture
def table(command):
    Path("t.csv").write_text(TABLE)
    return "t.csv"


def test_version(command):
    pattern = r"covey [\d.]+ \((baseline|avx2|avx512), \d+ threads?\)\n"
    assert re.fullmatch(pattern, command.run("--version")[1])


def test_cluster_keeps_every_cell_and_column(command, table):
    result = command.json("cluster", table, "-k", 2, "--verbatim", "-o", "out.csv")
    assert (result["rows"], result["sizes"], result["columns"]) == (5, [3, 2], ["x"])
    added = ["cluster_2", "0", "0", "0", "1", "1"]
    expected = [f"{line},{cell}" for line, cell in zip(TABLE.splitlines(), added, strict=True)]
    written = [line.rsplit(",", 1) for line in Path("out.csv").read_text().splitlines()]
    assert [kept for kept, _ in written] == expected
    assert written[0][1] == "confidence"


@pytest.fixture
def three_groups(command, rng):
    X, truth = groups(rng, [[0, 0], [12, 0], [0, 12]], size=[120, 80, 40])
    names = np.array(["Red", "green", "BLUE"])[truth]
    rows = [
        f"{x},{y},{name.lower() if x > 0 else name}" for (x, y), name in zip(X, names, strict=True)
    ]
    Path("g.csv").write_text("\n".join(["$x^{,y$,kind", *rows]))
    return "g.csv"


def test_cluster_needs_no_option_and_scores_against_the_truth(command, three_groups):
    result = command.json("cluster", three_groups, "--truth", "KIND")
    assert (result["k"], result["verdict"], result["rows"]) == (3, "separated", 240)
    assert sum(result["sizes"]) + result["noise"] == 240
    assert list(result["scores"]) == ["purity", "accuracy", "ari", "nmi"]
    assert min(result["scores"].values()) > 0.97


def test_compare(command, three_groups):
    results = command.json("compare", three_groups, "--truth", "kind", "-o", "c.png")["results"]
    assert [result["method"] for result in results] == [
        "kmeans",
        "gmm",
        "dbscan",
        "hdbscan",
        "ward",
    ]
    assert all(result["k"] == 3 and result["scores"]["ari"] > 0.97 for result in results)
    assert np.asarray(Image.open("c.png")).shape[1] > 1000
    assert "silhouette" in command.run("compare", three_groups)[1]


def test_choose_k(command, three_groups):
    result = command.json("choose-k", three_groups, "--max-k", 6, "-o", "k.svg")
    assert [result[name]["best"] for name in ("inertia", "silhouette", "bic", "icl")] == [3] * 4
    assert (result["ward"]["best"], len(result["ward"]["values"])) == (3, 6)
    assert "elbow at 3" in Path("k.svg").read_text()
    assert "The elbow is at 3." in command.run("choose-k", three_groups, "--max-k", 6)[1]


@pytest.mark.parametrize("pca", [[], ["--pca", 2]])
def test_a_mixture_gives_each_row_its_probability(command, rng, pca):
    X = rng.standard_normal((300, 3)) + np.repeat([[0, 0, 50], [4, 0, 50]], [200, 100], axis=0)
    np.save("x.npy", X)
    result = command.json(
        "cluster", "x.npy", "-k", 2, "--method", "gmm", "-o", "o.csv", "--scale", "none", *pca
    )
    np.testing.assert_allclose(result["centers"], [[0, 0, 50], [4, 0, 50]], atol=0.4)
    written = np.genfromtxt("o.csv", delimiter=",", names=True)
    assert 0.5 <= written["confidence"].min() < 0.9 < np.median(written["confidence"]) <= 1
    assert written["confidence"][np.abs(X[:, 0] - 2) > 2].min() > 0.95


@pytest.mark.parametrize(
    "options",
    [
        ["--method", "dbscan", "--eps", 0.5, "--min-samples", 2],
        ["--method", "hdbscan", "--min-cluster-size", 2, "--scale", "standard"],
    ],
)
def test_noise_is_minus_one(command, options):
    np.save("x.npy", [9.0, 9.1, 50, 1.0, 1.1, 1.2])
    result = command.json("cluster", "x.npy", *options, "-o", "labels.npy")
    assert (result["rows"], result["sizes"], result["noise"]) == (6, [3, 2], 1)
    np.testing.assert_allclose(result["centers"], [[1.1], [9.05]])
    assert np.load("labels.npy").tolist() == [1, 1, -1, 0, 0, 0]


def test_all_noise_is_said_plainly(command, table):
    status, out, _ = command.run("cluster", table, "--method", "dbscan", "--eps", 0.01)
    assert status == 0
    assert "0 clusters in 5 rows" in out


def test_npy_in_and_out(command):
    np.save("x.npy", np.float32([[0, 0], [9, 9], [0, 1]]))
    command.json("cluster", "x.npy", "-k", 2, "-o", "labels.npy")
    assert np.load("labels.npy").tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cluster", "none.csv", "-k", 2], "none.csv: No such file"),
        (["cluster", "t.csv", "-k", 9], "9 clusters from 5 rows"),
        (["cluster", "t.csv", "-k", 0], "k must be a whole number from 1 up"),
        (["cluster", "t.csv", "-k", 2, "-o", "./t.csv"], "never overwritten"),
        (["cluster", "t.csv", "-k", 2, "-o", "no/out.csv"], "no folder"),
        (["cluster", "t.csv", "-k", 2, "-o", "out.doc"], "must end in"),
        (["cluster", "t.csv", "-k", "few"], "a whole number or 'auto'"),
        (["cluster", "t.csv", "--truth", "kind"], "no column 'kind'"),
        (["choose-k", "t.csv"], "too few distinct rows"),
        (["cluster", "t.csv", "--method", "dbscan", "--eps", "nan"], "above 0"),
        (["cluster", "t.csv", "--method", "kmeans", "--eps", 1], "eps does not apply to kmeans"),
        (["cluster", "t.csv", "--method", "hdbscan", "--min-samples", 9], "only 5 rows"),
        (["segment", "t.csv"], "not a picture"),
        (["images", "t.csv", "-k", 2], "not a picture"),
        (["frobnicate"], "No such command"),
    ],
)
def test_errors_are_one_line_and_lose_nothing(command, table, arguments, message):
    assert message in command.error(*arguments)
    assert os.listdir() == [table]
    assert Path(table).read_text() == TABLE


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(TypeError), replacing(tmp_path / "a") as file:
        file.writelines([b"new", None])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_headers_cannot_steer_the_terminal(command):
    Path("t.csv").write_text("\x1b[2J[red]x,y\n1,2\n3,4\n")
    out = command.run("cluster", "t.csv", "-k", 2)[1]
    assert "\x1b" not in out
    assert "[red]x" in out


def test_progress_shows_on_a_terminal_and_stays_out_of_the_json(table):
    reader, terminal = pty.openpty()
    arguments = [sys.executable, "-m", "covey", "cluster", table, "-k", "2", "--json"]
    done = subprocess.run(
        arguments, stdout=subprocess.PIPE, stderr=terminal, env={**os.environ, "TERM": "xterm"}
    )
    shown = b""
    while select.select([reader], [], [], 0.2)[0]:  # one read gives at most 4 KB
        shown += os.read(reader, 1 << 16)
    assert b"Clustering" in shown
    assert done.stdout.startswith(b'{"method"')
    os.close(reader)
    os.close(terminal)


def test_real_data(command, shared_data):
    assert command.json(
        "cluster",
        shared_data / "tables/faithful.csv",
        "-k",
        2,
        "--method",
        "kmeans",
        "--scale",
        "none",
    )["sizes"] == [
        172,
        100,
    ]
    photo = next((shared_data / "photos").glob("picos*"))
    result = command.json("segment", photo, "-k", 8)
    assert (result["inertia"] / result["rows"]) ** 0.5 < 7.52
    digits = sorted((shared_data / "mnist").glob("*images*"))
    assert command.json("images", *digits, "-k", 10, "--centroids", "m.png")["rows"] == 70_000


@pytest.mark.parametrize(
    ("name", "method"), [("cluster", "auto"), ("segment", "kmeans"), ("images", "auto")]
)
def test_help_shows_the_defaults(name, method, capsys):
    assert main([name, "--help"]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert f"[default: {method}]" in shown
    assert "[default: 0; x>=0]" in shown
