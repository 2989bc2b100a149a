"""A signal, a full disk or a closed pipe loses nothing, and leaves nothing behind."""

import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import covey
from covey.outputs.files import replacing

KMEANS = ("-k", 2, "--method", "kmeans")


@pytest.fixture
def table(command, rng):
    frame = pd.DataFrame(rng.normal(size=(200, 2)), columns=["lat", "lon"])
    frame.to_csv("t.csv", index=False)
    return frame


@contextmanager
def full_disk(room):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], stderr=subprocess.PIPE, **options)


@pytest.mark.parametrize(
    "line",
    [
        *(f"cluster t.csv -k 2 -o o.{kind}" for kind in ("csv", "parquet", "npy")),
        "cluster t.csv -k 2 --lat lat --lon lon -o o.geojson",
        "cluster t.csv -k 2 --save o.covey",
        "cluster t.csv -k 2 --plot o.pdf",
        "segment p.png -k 2 -o o.jpg",
        "segment p.png -k 2 --labels o.npy",
    ],
)
def test_a_failed_write_names_the_file_and_keeps_the_old_one(command, table, rng, line):
    Image.fromarray(rng.integers(0, 255, (16, 16, 3), np.uint8)).save("p.png")
    words = [*line.split(), "--method", "kmeans"]
    command.json(*words)
    output = Path(line.split()[-1])
    before = output.read_bytes()
    for room in (10, len(before) - 10):
        with full_disk(room):
            status, _, message = command.run(*words)
        assert (status, message.count("\n")) == (1, 1)
        assert message.endswith(f" {output}: File too large\n")
        assert output.read_bytes() == before
        assert set(os.listdir()) == {"t.csv", "p.png", output.name}


SIGNALLED_WRITE = """
import pathlib, signal
from covey.outputs.files import replacing
signal.signal(signal.{name}, signal.{before})
with replacing(pathlib.Path("out")) as file:
    file.write(b"new")
    signal.raise_signal(signal.{name})
"""


@pytest.mark.parametrize(
    ("name", "before", "status", "content"),
    [
        ("SIGTERM", "SIG_DFL", -signal.SIGTERM, "old"),
        ("SIGHUP", "SIG_DFL", -signal.SIGHUP, "old"),
        ("SIGINT", "default_int_handler", -signal.SIGINT, "old"),
        ("SIGHUP", "SIG_IGN", 0, "new"),  # as under nohup
    ],
)
def test_a_signal_during_a_write(command, name, before, status, content):
    Path("out").write_text("old")
    assert python(SIGNALLED_WRITE.format(name=name, before=before)).returncode == status
    assert (os.listdir(), Path("out").read_text()) == (["out"], content)


def test_sigterm_removes_the_rows_spilled_by_a_stream(table, tmp_path):
    table.to_parquet("t.parquet")
    (scratch := tmp_path / "scratch").mkdir()
    code = """
import signal, covey.cli, covey.inputs.streams.stream, covey.pipeline.streaming
covey.inputs.streams.stream.LARGE_BYTES = 0
covey.pipeline.streaming.ChunkedRows = lambda *_: signal.raise_signal(signal.SIGTERM)
covey.cli.main(["cluster", "t.parquet", "t.parquet", "-k", "2", "--method", "kmeans"])
"""
    assert python(code, env={**os.environ, "TMPDIR": str(scratch)}).returncode == -signal.SIGTERM
    assert not os.listdir(scratch)


def test_ctrl_c_during_the_command_keeps_the_old_output(command, table, monkeypatch):
    Path("o.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", lambda _: signal.default_int_handler(signal.SIGINT, None))
    assert command.run("cluster", "t.csv", *KMEANS, "-o", "o.csv") == (130, "", "")
    assert (sorted(os.listdir()), Path("o.csv").read_text()) == (["o.csv", "t.csv"], "old")


def test_a_library_call_leaves_the_handlers_and_works_in_any_thread(table):
    result, before = covey.cluster(table, k=2, method="kmeans"), signal.getsignal(signal.SIGTERM)
    result.save("a.covey")
    assert signal.getsignal(signal.SIGTERM) == before
    with ThreadPoolExecutor(1) as pool:
        pool.submit(result.save, "b.covey").result()
    assert Path("a.covey").read_bytes() == Path("b.covey").read_bytes()


def test_standard_input_is_never_overwritten(command, table, monkeypatch):
    before = Path("t.csv").read_bytes()
    with open("t.csv") as file:
        monkeypatch.setattr(sys, "stdin", file)
        for name in ("-", f"/dev/fd/{file.fileno()}"):
            assert "t.csv is an input" in command.error("cluster", name, "-o", "t.csv")
        with pytest.raises(ValueError, match="is an input"):
            covey.cluster("-", k=2, method="kmeans").save("t.csv")
    assert Path("t.csv").read_bytes() == before


def test_a_read_only_file_is_never_overwritten(command, table):
    (kept := Path("kept.csv")).write_text("old")
    kept.chmod(0o444)
    Path("link.csv").symlink_to(kept)
    for name in ("kept.csv", "link.csv"):
        assert f"{name}: it is read-only" in command.error("cluster", "t.csv", "-o", name)
    with pytest.raises(ValueError, match="read-only"), replacing(kept):
        pass
    assert kept.read_text() == "old"


def test_a_closed_pipe_is_no_error_to_report():
    reading, writing = os.pipe()
    os.close(reading)
    code = "import sys, covey.cli; sys.exit(covey.cli.main(['--version']))"
    done = python(code, stdout=writing, env={**os.environ, "PYTHONUNBUFFERED": ""})
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")
