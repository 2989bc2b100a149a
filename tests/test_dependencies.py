"""What covey needs installed, and what it takes from scikit-learn."""

import ast
import sys
import tomllib
from pathlib import Path

import array_api_strict
import numpy as np
import pytest

import covey
from covey._extras import EXTRAS

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
USES = {
    "array_api_compat": lambda: covey.KMeans(2).fit(
        array_api_strict.asarray(np.eye(4), device=array_api_strict.Device("device1"))
    ),
    "distributed": lambda: covey.cluster(np.eye(4), scheduler="never-reached"),
    **dict.fromkeys(
        ["huggingface_hub", "onnxruntime", "platformdirs", "tokenizers"],
        lambda: covey.cluster(["one short text", "and then another"]),
    ),
    "pi_heif": lambda: covey.segment(Path(__file__).with_name("turned.heic")),
    "pooch": lambda: covey.datasets.load_mnist(url="never-reached"),
    "torch": lambda: covey.cluster_images(np.zeros((2, 8, 8)), by="subject"),
    "transformers": lambda: covey.cluster_images(np.zeros((2, 8, 8)), by="subject"),
    "triton": lambda: covey.KMeans(2, device="cuda").fit(np.eye(4)),
}


@pytest.fixture(scope="module")
def imported():
    """The dotted name of everything that an import statement of covey's takes.

    The modules of a `gpu` package are left out: they load only once PyTorch has been found.
    """
    names = set()
    for path in Path(covey.__file__).parent.rglob("*.py"):
        if path.parent.name == "gpu" and path.name != "__init__.py":
            continue
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


@pytest.mark.parametrize("module", EXTRAS)
def test_a_missing_extra_is_named(monkeypatch, module):
    extra = EXTRAS[module][0]
    assert module.replace("_", "-") in str(PROJECT["optional-dependencies"][extra])
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ValueError, match=rf"^.*pip install 'covey\[{extra}\]'$"):
        USES[module]()


def test_no_extra_is_imported_outright(imported):
    assert not {name.partition(".")[0] for name in imported} & set(EXTRAS)


def test_nothing_private_is_imported_from_scikit_learn(imported):
    taken = [name for name in imported if name.startswith("sklearn")]
    assert taken
    assert not [name for name in taken if "._" in name]
