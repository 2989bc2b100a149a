"""The examples in the manual and the docstrings run."""

import doctest
import re
from importlib import import_module
from pathlib import Path

import pytest

import covey
from covey import metrics

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    f"{page.name}:{number}": code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}


@pytest.mark.parametrize("example", EXAMPLES)
def test_manual(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "assert" in EXAMPLES[example]
    exec(EXAMPLES[example], {})


@pytest.mark.parametrize(
    "module",
    sorted(
        {*covey._HOMES.values(), *(getattr(metrics, name).__module__ for name in metrics.__all__)}
        - {
            "covey.result",
            "covey._core",
            "covey.outputs.files",
            "covey.report.demo",
            "covey.inputs.images.page",
        }
    ),
)
def test_docstrings(module):
    failed, attempted = doctest.testmod(import_module(module))
    assert (failed, attempted > 0) == (0, True)
