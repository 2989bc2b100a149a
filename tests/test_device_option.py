"""What `device` does where no GPU is used: its refusals, and "cpu"."""

import pickle
import subprocess
import sys
from types import SimpleNamespace

import array_api_strict as xp
import dask.array as da
import numpy as np
import pytest
from samples import groups
from scipy import sparse

import covey
from covey.rows.gpu import runs_kernels

USES = {
    "KMeans": lambda X, device: covey.KMeans(2, device=device).fit(X),
    "GaussianMixture": lambda X, device: covey.GaussianMixture(device=device).fit(X),
    "PCA": lambda X, device: covey.PCA(device=device).fit(X),
    "GraphClustering": lambda X, device: covey.GraphClustering(device=device).fit(X),
    "cluster": lambda X, device: covey.cluster(X, device=device),
    "compare": lambda X, device: covey.compare(X, device=device),
    "cluster_images": lambda X, device: covey.cluster_images(X, device=device),
}
each_use = pytest.mark.parametrize("use", USES.values(), ids=USES)


@pytest.fixture
def X(rng):
    return groups(rng, [[0, 0], [9, 9]], 1, 60)[0]


@pytest.fixture
def machine(monkeypatch):
    """Makes PyTorch describe a machine with GPUs of these capabilities."""
    torch = pytest.importorskip("torch")
    pytest.importorskip("triton")

    def machine(*capabilities, is_built=True):
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: is_built)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(capabilities))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: "Tesla T4")

    return machine


@each_use
@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "mps", 0])
def test_an_unknown_name_is_refused(X, use, device):
    with pytest.raises(ValueError, match=rf"device.*cpu.*cuda.*{device!r}"):
        use(X, device)


@each_use
def test_a_machine_with_no_gpu_is_named_before_the_data_is_read(machine, use):
    machine()
    with pytest.raises(ValueError, match="finds no NVIDIA GPU"):
        use("no-such-file.csv", "cuda")


@pytest.mark.parametrize(
    ("capabilities", "is_built", "device", "cause"),
    [
        ([], False, "cuda", "needs PyTorch with CUDA"),
        ([(9, 0), (9, 0)], True, "cuda:2", "the last GPU here is cuda:1"),
        ([(9, 0), (7, 5)], True, "cuda:1", "capability 8 or later, but Tesla T4 has 7.5"),
    ],
)
def test_the_command_names_the_cause(machine, command, capabilities, is_built, device, cause):
    machine(*capabilities, is_built=is_built)
    for name in ("cluster", "compare", "images"):
        error = command.error(name, "no-such-file.npy", "--device", device)
        assert error.startswith("covey: --device ")
        assert cause in error


@pytest.mark.parametrize("module", ["torch", "array_api_compat"])
def test_any_missing_part_of_the_extra_is_named(X, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ValueError, match=r"`device` needs an extra: pip install 'covey\[gpu\]'"):
        covey.cluster(X, device="cuda")


@each_use
@pytest.mark.parametrize(("place", "kind"), [(sparse.csr_array, "sparse"), (da.from_array, "Dask")])
def test_what_cannot_be_sent_is_refused(X, use, place, kind):
    with pytest.raises(ValueError, match=f"{kind}.* cannot be sent to a GPU"):
        use(place(X), "cuda")


def test_the_kernels_are_off_unless_asked_for(machine, X, monkeypatch):
    machine((9, 0))
    on_a_gpu = SimpleNamespace(__dlpack_device__=lambda: (2, 0))
    assert runs_kernels(on_a_gpu)
    monkeypatch.delenv("COVEY_GPU_KERNELS")
    assert not runs_kernels(on_a_gpu)
    with pytest.raises(ValueError, match="set COVEY_GPU_KERNELS=1"):
        covey.KMeans(2, device="cuda").fit(X)


def test_a_scheduler_is_refused_before_it_is_called(machine, X):
    machine((9, 0))
    with pytest.raises(ValueError, match="give `scheduler` or `device`"):
        covey.cluster(X, device="cuda", scheduler="never-reached")


def test_cpu_fetches_an_array_of_a_device_and_takes_all_else(X):
    model, expected = covey.KMeans(2, init=X[:2], device="cpu"), covey.KMeans(2, init=X[:2]).fit(X)
    for data in (X, xp.asarray(X, device=xp.Device("device1")), sparse.csr_array(X)):
        assert model.fit(data).labels_.tolist() == expected.labels_.tolist()
        assert type(model.predict(data)) is np.ndarray


def test_an_array_of_a_device_without_kernels_is_clustered_on_the_host(X):
    placed = xp.asarray(X, device=xp.Device("device1"))
    result = covey.cluster(placed)
    assert result.labels.tolist() == covey.cluster(X).labels.tolist()
    assert result.predict(placed).tolist() == result.labels.tolist()


def test_a_pickle_loads_and_the_cpu_works_without_pytorch(X):
    model = covey.KMeans(2).fit(X).set_params(device="cuda")
    code = (
        "import pickle, sys, covey; model = pickle.load(sys.stdin.buffer); "
        "X = model.cluster_centers_; assert model.set_params(device='cpu').predict(X)[1] == 1; "
        "covey.cluster(X, k=2, method='kmeans', device='cpu'); "
        "assert not {'torch', 'triton'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], input=pickle.dumps(model), check=True)
