"""Times one contender on one workload, in a process of its own: WORKLOAD CONTENDER FOLDER."""

import resource
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks import density, hierarchy, kmeans, mixture, pca, pictures, scale, spectral

WORKLOADS = {
    workload.name: workload
    for family in (kmeans, mixture, density, hierarchy, pca, pictures, scale, spectral)
    for workload in family.WORKLOADS
}

_TIMED_SECONDS = 2.5
_LONG_SECONDS = 14  # beside which a warm-up changes nothing
_MOST_RUNS = 200


def peak_bytes() -> int:
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage would include the parent's peak
        return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main(workload: str, contender: str, folder: str) -> None:
    fit = WORKLOADS[workload].contenders[contender](dict(np.load(Path(folder, "job.npz"))))
    before = peak_bytes()
    seconds: list[float] = []
    # The fastest run counts, so the first one serves as the warm-up.
    while (len(seconds) < 2 or sum(seconds) < _TIMED_SECONDS) and len(seconds) < _MOST_RUNS:
        if sum(seconds) > _LONG_SECONDS:
            break
        answer = None
        started = time.perf_counter()
        answer = fit()
        seconds.append(time.perf_counter() - started)
    memory = peak_bytes() - before
    np.savez(Path(folder, "answer.npz"), seconds=min(seconds), memory=memory, **answer)


if __name__ == "__main__":
    main(*sys.argv[1:])
