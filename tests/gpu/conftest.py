"""Runs the kernels on a GPU, or else on the CPU's tensors under Triton's interpreter."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("triton")


@pytest.fixture(autouse=True)
def device(monkeypatch):
    if torch.cuda.is_available():
        yield "cuda"
        return
    monkeypatch.setattr("covey.rows.homes._is_host", lambda device: False)
    monkeypatch.setattr("covey.rows.gpu.runs_kernels", lambda values: True)
    # So `device="cuda"` sends arrays to the CPU's tensors.
    monkeypatch.setattr("covey.rows.gpu._usable", lambda index: "cpu")
    monkeypatch.setattr("covey.rows.gpu.transfer.free_bytes", lambda device: 1 << 32)
    # The interpreter computes with NumPy, which warns of what a GPU does in silence.
    with np.errstate(all="ignore"):
        yield "cpu"


@pytest.fixture
def place(device):
    """Copies an array to the device."""
    return lambda X, dtype=None: torch.tensor(np.ascontiguousarray(X), dtype=dtype, device=device)
