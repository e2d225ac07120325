"""CPU time of planning and of tabulating, on generated input. Run: python benchmarks/scale.py"""

import io
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from rich.console import Console

from gpumatrix import load_results
from gpumatrix.machine.indexes import read_index_settings
from gpumatrix.model.cell import FORMAT, Cell
from gpumatrix.model.words import Category, Verdict
from gpumatrix.plan.builds import Devices
from gpumatrix.plan.planner import Request, make_plan
from gpumatrix.plan.releases import Catalog
from gpumatrix.report.markdown import to_markdown
from gpumatrix.report.terminal import print_results
from gpumatrix.results.load import load_cells
from gpumatrix.results.store import encode

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.index import Index

CASES = 80
PACKAGES = 45  # in an environment with a CUDA torch and transformers


def measure(what: str, work: Callable[[], object]) -> None:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    print(f"{what:<46}{sorted(times)[1]:6.2f} s")


def planning(folder: Path, cells: int) -> None:
    """One script over torch x transformers x peft, from release lists that a first plan has cached."""
    index = Index()
    axes = {"torch": 10, "transformers": 100, "peft": cells // 1000}
    lines = ["[[grid]]"]
    for name, count in axes.items():
        versions = [f"2.{number // 3}.{number % 3}" for number in range(count)]
        for number, version in enumerate(versions):
            index.add(name, version, date=date(2024, 1, 1) + timedelta(days=number))
        lines.append(f"{name} = {versions}")
    (folder / "matrix.toml").write_text("\n".join(lines))
    (folder / "repro.py").write_text("import torch")
    os.environ.update(GPUMATRIX_CACHE_DIR=str(folder), UV_DEFAULT_INDEX=index.url, UV_NO_CONFIG="1")
    request = Request((str(folder / "repro.py"),), str(folder / "matrix.toml"))

    def plan() -> None:
        assert len(make_plan(request, Catalog(read_index_settings()), Devices()).jobs) == cells

    plan()
    index.close()
    measure(f"plan {cells:,} cells", plan)


def tabulating(folder: Path, count: int) -> None:
    """Each environment has a result of every case; one in five is a failure with its traceback."""
    draw = random.Random(0)
    others = {f"dependency-{number}": f"1.{number}.0" for number in range(PACKAGES - 2)}
    with (folder / "results.jsonl").open("wb") as file:
        for number in range(count):
            environment, case = divmod(number, CASES)
            versions = {"torch": f"2.{environment % 10}.0", "transformers": f"4.{environment // 10}.0"}
            fails = draw.random() < 0.2
            cell = Cell(
                format=FORMAT,
                target=f"case_{case}",
                test="test_it",
                combination=versions,
                device="cpu",
                verdict=Verdict.REPRODUCED if fails else Verdict.PASS,
                category=list(Category)[case % 9] if fails else None,
                checks=list(Category)[case % 9],
                error=f"RuntimeError: size {environment} does not fit" if fails else None,
                traceback='  File "lib/model.py", line 1, in forward\n' * 30 if fails else None,
                as_of=date(2024, 1, 1),
                python="3.11.9",
                platform="linux-x86_64",
                cuda="12.1",
                packages=versions | others,
                environment=f"{environment:020}",
                time=datetime(2026, 1, 1, tzinfo=UTC),
                source_hash="0" * 20,
            )
            file.write(encode(cell))
    console = Console(file=io.StringIO(), width=80)
    measure(f"load {count:,} results as a DataFrame", lambda: load_results(folder))
    measure(f"load {count:,} results, print the tables", lambda: print_results(load_cells([folder]), console))
    measure(f"load {count:,} results, write Markdown", lambda: to_markdown(load_cells([folder])))


if __name__ == "__main__":
    for step, sizes in ((planning, (1_000, 10_000)), (tabulating, (10_000, 100_000))):
        for size in sizes:
            with tempfile.TemporaryDirectory() as scratch:
                step(Path(scratch), size)
