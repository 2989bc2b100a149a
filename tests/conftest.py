import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from covey.cli import main

os.environ["COVEY_GPU_KERNELS"] = "1"
# Triton reads this as it is first imported, which other libraries may do too.
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("TRITON_INTERPRET", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("COVEY_TEST_EXAMPLES", 120)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def cache_apart_from_the_users(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COVEY_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def streamed(monkeypatch):
    """Files that can be read in parts are, however small, in pieces of a few rows."""
    monkeypatch.setattr("covey.inputs.streams.stream.LARGE_BYTES", 0)
    monkeypatch.setattr("covey.inputs.streams.parts.PIECE_VALUES", 2000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder


class Command:
    def __init__(self, capsys):
        self._capsys = capsys

    def run(self, *arguments):
        status = main([str(argument) for argument in arguments])
        return status, *self._capsys.readouterr()

    def json(self, *arguments):
        status, out, err = self.run(*arguments, "--json")
        assert status == 0, err
        return json.loads(out)

    def error(self, *arguments):
        status, out, err = self.run(*arguments)
        assert status != 0
        assert out == ""
        assert err.count("\n") == 1
        return err


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    program = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def browse(chromium):
    """Opens a page, which must fetch nothing, raise no dialog and log no error."""
    context, faults = chromium.new_context(offline=True), []

    def browse(path):
        page, address = context.new_page(), Path(path).resolve().as_uri()
        page.on("request", lambda request: request.url == address or faults.append(request.url))
        for event in ("dialog", "console", "pageerror"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto(address)
        return page

    yield browse
    context.close()
    # Without a graphics card, the driver remarks on its own speed.
    assert not [fault for fault in faults if "GPU stall" not in str(fault)]


@pytest.fixture(autouse=True)
def no_figures_left_open():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
