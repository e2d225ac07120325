"""Times nox, tox and gpumatrix in turn on the same matrix. Run: nox -s bench"""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import median

from runners import Gpumatrix, Nox, Tox, Workload

from gpumatrix.machine.host import cores
from gpumatrix.machine.paths import cache_dir

FILES = Path(__file__).parent / "workloads"
WORKLOADS = {
    "transformers": Workload(
        FILES / "test_transformers.py",
        tests=12,
        axes={
            "torch": ["2.4.1"],
            "numpy": ["1.26.4"],
            "transformers": ["4.38.2", "4.40.2", "4.42.4", "4.44.2", "4.46.3", "4.48.3"],
        },
    ),
    "diffusers": Workload(
        FILES / "test_diffusers.py",
        tests=3,
        axes={"torch": ["2.4.1", "2.5.1"], "diffusers": ["0.29.2", "0.30.3", "0.31.0", "0.32.2"]},
    ),
}
# With one date, all six environments have the same dependencies of torch, and can share one import of it.
WORKLOADS["transformers-one-date"] = replace(WORKLOADS["transformers"], options=("--as-of=2025-10-20",))
SITUATIONS = ("first run", "again, --force", "again, unchanged")


def measure(workload: Workload, rounds: int, folder: Path) -> dict[str, dict[str, list[float]]]:
    ours = Gpumatrix(workload, folder)
    locks = ours.locks()
    ours.timed(ours.first)  # downloads the wheels for all three
    runners = [Nox(workload, folder, locks), Tox(workload, folder, locks), ours]
    times: dict[str, dict[str, list[float]]] = {situation: defaultdict(list) for situation in SITUATIONS}
    for number in range(rounds):
        for runner in runners[number % 3 :] + runners[: number % 3]:
            runner.forget()
            first, forced = runner.timed(runner.first), runner.timed(runner.forced)
            # The peers keep no results, so for them the last two are one and the same run.
            unchanged = forced if runner.unchanged == runner.forced else runner.timed(runner.unchanged)
            for situation, seconds in zip(SITUATIONS, (first, forced, unchanged), strict=True):
                times[situation][runner.name].append(seconds)
    return times


def show(times: dict[str, dict[str, list[float]]]) -> None:
    print("| situation | nox | tox | gpumatrix | ratio |\n|---|---|---|---|---|")
    for situation, by_runner in times.items():
        nox, tox, ours = (by_runner[name] for name in ("nox", "tox", "gpumatrix"))
        spans = [f"{median(its):.2f} s ({min(its):.2f} to {max(its):.2f})" for its in (nox, tox, ours)]
        print(f"| {situation} | {' | '.join(spans)} | {min(median(nox), median(tox)) / median(ours):.1f}x |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", choices=WORKLOADS, action="append", help="default: all")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    cache_dir().mkdir(parents=True, exist_ok=True)
    for name in options.workload or WORKLOADS:
        workload = WORKLOADS[name]
        print(f"\n{name}: {len(workload.combinations)} environments of {workload.tests} tests, {cores()} cores\n")
        # Beside the cache, where uv can link its files.
        with tempfile.TemporaryDirectory(prefix="bench-", dir=cache_dir().parent) as scratch:
            show(measure(workload, options.rounds, Path(scratch)))
