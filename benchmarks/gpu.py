"""Times whole warm fits of rows that are on the GPU: against flash-kmeans, and against the CPU."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import covey
from benchmarks import data, mixture
from covey._types import Array

ITERATIONS = 20
MOST_REPEATS, ENOUGH_SECONDS = 7, 1.0


def blobs(count: int, columns: int, groups: int) -> Array:
    """Overlapping blobs, drawn on the GPU, which is far quicker."""
    draw = {"generator": torch.Generator("cuda").manual_seed(0), "device": "cuda"}
    middles = torch.randn(groups, columns, **draw) / 2
    X = middles[torch.randint(groups, (count,), **draw)] + torch.randn(count, columns, **draw)
    return X.cpu().numpy()


KMEANS: dict[str, tuple[Callable[[Path], Array], int]] = {
    "pixels": (lambda folder: data.pixels(folder, 7_990_272), 16),
    "patches": (lambda folder: data.patches(folder, 2_000_000), 256),
    "mnist": (data.mnist, 1024),
    "blobs": (lambda _: blobs(1_000_000, 384, 300), 1024),
}


@cache
def rows(name: str, folder: Path) -> Array:
    return KMEANS[name][0](folder).astype(np.float32, copy=False)


def timed(call: Callable[[], Any], warm_up: bool = True) -> tuple[float, Any]:
    """The median time, and the answer."""
    if warm_up:
        call()
    times: list[float] = []
    while len(times) < MOST_REPEATS and sum(times) < ENOUGH_SECONDS:
        torch.cuda.synchronize()
        started, answer = time.perf_counter(), call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times), answer


def on_both(fit: Callable[[Any], Any], X: Array) -> tuple[float, float, Any, Any]:
    gpu_time, on_gpu = timed(partial(fit, torch.from_numpy(X).cuda()))
    cpu_time, on_cpu = timed(partial(fit, X), warm_up=False)
    return gpu_time, cpu_time, on_gpu, on_cpu


def show(name: str, gpu_time: float, others: dict[str, float], remark: str) -> None:
    rivals = [f"{rival} {took:.4f} s ({took / gpu_time:.1f}x)" for rival, took in others.items()]
    print(f"{name:20} GPU {gpu_time:.4f} s", *rivals, remark, sep="   ", flush=True)


def kmeans_race(name: str, folder: Path) -> float:
    """Returns the ratio to flash-kmeans in float32."""
    from flash_kmeans import batch_kmeans_Euclid

    X, k = rows(name, folder), KMEANS[name][1]
    start = data.distinct_rows(X, k)
    model = partial(covey.KMeans, k, init=start, max_iter=ITERATIONS, tol=0)
    gpu_time, cpu_time, on_gpu, on_cpu = on_both(lambda X: model().fit(X), X)
    others = {"CPU": cpu_time}
    for dtype in ("float32", "float16"):
        batch, centres = (torch.from_numpy(a).to("cuda", getattr(torch, dtype)) for a in (X, start))
        fit = partial(batch_kmeans_Euclid, batch[None], k, ITERATIONS, 0.0, centres[None])
        others[f"flash {dtype}"] = timed(fit)[0]
    differing = np.count_nonzero(on_gpu.labels_.cpu().numpy() != on_cpu.labels_)
    show(f"km-{name}", gpu_time, others, f"{differing} labels differ from the CPU's")
    return others["flash float32"] / gpu_time


def default_kmeans(name: str, folder: Path) -> None:
    model = partial(covey.KMeans, KMEANS[name][1], random_state=0)
    gpu_time, cpu_time, on_gpu, on_cpu = on_both(lambda X: model().fit(X), rows(name, folder))
    remark = f"inertia {on_gpu.inertia_ / on_cpu.inertia_:.4f} of the CPU's"
    show(f"default-km-{name}", gpu_time, {"CPU": cpu_time}, remark)


def mixture_race(name: str, job: dict[str, Array]) -> None:
    def fit(X: Any) -> Any:
        return mixture.estimator("covey", "GaussianMixture", job | {"X": X})()

    gpu_time, cpu_time, on_gpu, on_cpu = on_both(fit, job["X"])
    apart = np.abs(on_gpu["means"] - on_cpu["means"]).max()
    show(name, gpu_time, {"CPU": cpu_time}, f"means within {apart:.0e}")


def default_mixture(name: str, job: dict[str, Array]) -> None:
    kind, X = "full" if job["precisions"].ndim == 3 else "diag", job["X"]
    model = partial(covey.GaussianMixture, len(job["means"]), covariance_type=kind, random_state=0)
    gpu_time, cpu_time, on_gpu, on_cpu = on_both(lambda X: model().fit(X), X)
    remark = f"log-likelihood {on_gpu.score(X):.3f} against {on_cpu.score(X):.3f}"
    show(f"default-{name}", gpu_time, {"CPU": cpu_time}, remark)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--filter", default="", help="Run the jobs whose names start with this.")
    options = parser.parse_args()
    print(torch.cuda.get_device_name(), "beside", covey.runtime()[1], "threads")

    def is_wanted(name: str) -> bool:
        return name.startswith(options.filter)

    if ratios := [kmeans_race(name, options.data) for name in KMEANS if is_wanted(f"km-{name}")]:
        print(f"Against flash-kmeans in float32: {statistics.geometric_mean(ratios):.2f}x")
    for name in KMEANS:
        if is_wanted(f"default-km-{name}"):
            default_kmeans(name, options.data)
    for prefix, run in (("", mixture_race), ("default-", default_mixture)):
        for workload in mixture.WORKLOADS:
            if is_wanted(prefix + workload.name):
                run(workload.name, workload.make_job(options.data))


if __name__ == "__main__":
    main()
