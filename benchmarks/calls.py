"""Times everyday calls under default settings, against scikit-learn."""

import argparse
import re
import statistics
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.everyday import CALLS, Setting
from benchmarks.turns import best_turns, launched, serve


def quality(answer: Any) -> float:
    """A fit's inertia or log-likelihood, or else 0."""
    return float(getattr(answer, "inertia_", getattr(answer, "lower_bound_", 0)))


def contend(is_covey: bool, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        setting = Setting(is_covey, folder, Path(scratch))

        def prepared(name: str) -> tuple[Callable[[], Any], Callable[[Any], float]]:
            return CALLS[name](setting), quality

        serve(prepared)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    parser.add_argument("--filter", default="", help="a regular expression for the calls to run")
    parser.add_argument("--contender", help=argparse.SUPPRESS)
    arguments, ratios = parser.parse_args(), []
    if arguments.contender:
        return contend(arguments.contender == "covey", arguments.data)
    with ExitStack() as stack:
        processes = {
            name: stack.enter_context(
                launched("benchmarks.calls", name, f"--data={arguments.data}")
            )
            for name in ("covey", "scikit-learn")
        }
        for name in filter(re.compile(arguments.filter).search, CALLS):
            (seconds, ours), (peer_seconds, theirs) = best_turns(processes, name).values()
            ratios.append(peer_seconds / seconds)
            judged = f"{ours:.6g} against {theirs:.6g}" if ours else ""
            print(f"{name:62} {1000 * seconds:9.3f} ms {ratios[-1]:7.2f} x  {judged}", flush=True)
    mean, losses = statistics.geometric_mean(ratios), sum(ratio < 1 for ratio in ratios)
    print(f"{len(ratios)} calls: geometric mean {mean:.2f}, least {min(ratios):.2f}, {losses} lose")


if __name__ == "__main__":
    main()
