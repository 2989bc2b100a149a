"""Contenders in processes of their own, which take turns, so that a slow spell falls on all."""

import subprocess
import sys
import time
from collections.abc import Callable
from subprocess import PIPE
from typing import Any

from benchmarks.race import environment

# For a job's name: the call to time, and a figure by which to judge its answer.
Prepare = Callable[[str], tuple[Callable[[], Any], Callable[[Any], float]]]

_TURN_SECONDS, _MORE_TURNS, _LONG_SECONDS = 0.06, 2, 0.4
_NO_WARM_UP_SECONDS = 5  # beside which imports and caches change little


def serve(prepare: Prepare) -> None:
    """For each job named on standard input, prints its least time and its figure."""
    last = None
    for line in sys.stdin:
        is_cold = line != last
        if is_cold:
            (call, judge), last = prepare(line.strip()), line
        seconds: list[float] = []
        while sum(seconds) < _TURN_SECONDS or (
            is_cold and len(seconds) == 1 and seconds[0] < _NO_WARM_UP_SECONDS
        ):
            started = time.perf_counter()
            answer = call()
            seconds.append(time.perf_counter() - started)
        print(min(seconds), judge(answer), flush=True)


def launched(module: str, name: str, *arguments: str) -> subprocess.Popen[str]:
    command = [sys.executable, "-W", "ignore", "-m", module, "--contender", name, *arguments]
    return subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=environment(name), text=True)


def best_turns(
    processes: dict[str, subprocess.Popen[str]], job: str
) -> dict[str, tuple[float, ...]]:
    """Each contender's least time, and its figure."""
    best = {name: _turn(process, job) for name, process in processes.items()}
    for _ in range(_MORE_TURNS):
        for name in [name for name in best if best[name][0] < _LONG_SECONDS]:
            best[name] = min(best[name], _turn(processes[name], job))
    return best


def _turn(process: subprocess.Popen[str], job: str) -> tuple[float, ...]:
    assert process.stdin
    assert process.stdout
    time.sleep(0.03)  # for the threads of the last contender to stop spinning
    print(job, file=process.stdin, flush=True)
    return tuple(map(float, process.stdout.readline().split()))
