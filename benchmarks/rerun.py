"""Measures published cells again, drawn at random, and compares verdicts. Run: python benchmarks/rerun.py --help"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version_order
from gpumatrix.model.words import CPU, RAN
from gpumatrix.results.load import load_cells
from gpumatrix.results.reproduce import reproduce_arguments


def run(arguments: list[str], expected: list[Cell]) -> tuple[int, float, float]:
    """How many verdicts were kept, the run's seconds, and the sum of its cells' seconds."""
    with tempfile.TemporaryDirectory() as results:
        began = time.perf_counter()
        command = [sys.executable, "-m", "gpumatrix", "run", *arguments, "--force", "--json", "--results", results]
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        seconds = time.perf_counter() - began
        again = {identity(cell): cell for cell in load_cells([Path(results)])}
    kept = 0
    for cell in expected:
        found = again.get(identity(cell))
        if found and found.verdict is cell.verdict:
            kept += 1
        else:
            print(f"  {identity(cell)} was {cell.verdict}, and is {found and (found.verdict, found.error)}")
    return kept, seconds, sum(cell.seconds for cell in again.values())


def identity(cell: Cell) -> tuple[object, ...]:
    """A record's command names its Python, which the matrix may have left open."""
    return (
        cell.target,
        cell.test,
        *sorted({"python": (cell.python or "").rpartition(".")[0], **cell.combination}.items()),
    )


def torch_of(cell: Cell) -> str:
    return cell.packages.get("torch", "")


def from_records(cells: list[Cell]) -> None:
    """Each with the command that the site shows for it."""
    kept = sum(run(reproduce_arguments(cell), [cell])[0] for cell in by_torch(cells))
    print(f"{kept} of {len(cells)} cells kept their verdicts, over {len(set(map(torch_of, cells)))} torch releases")


def both_ways(cells: list[Cell], count: int) -> None:
    """Whole files are drawn, since a test that runs alone has less to share. A torch at a time, to spare the disk."""
    files = defaultdict(list)
    for cell in cells:
        files[cell.target, cell.environment].append(cell)
    drawn: list[Cell] = []
    for file in random.sample(list(files.values()), len(files)):
        drawn += file if len(drawn) < count else []
    totals = {"fresh": [0.0] * 3, "fork": [0.0] * 3}
    for turn, torch in enumerate(dict.fromkeys(map(torch_of, by_torch(drawn)))):
        some = [cell for cell in drawn if torch_of(cell) == torch]
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as matrix:
            print(*dict.fromkeys(map(grid, some)), sep="\n", file=matrix, flush=True)
            for way in sorted(totals, reverse=turn % 2 == 0):  # whichever goes first has to install
                figures = run([f"--matrix={matrix.name}", f"--isolation={way}", "--device=cpu"], some)
                totals[way] = [total + more for total, more in zip(totals[way], figures, strict=True)]
                print(f"torch {torch}, {way}: {figures[0]} of {len(some)} kept, {figures[1]:.0f} s", flush=True)
    for way, (kept, seconds, in_cells) in totals.items():
        print(f"{way}: {kept:.0f} of {len(drawn)} kept their verdicts; {seconds:.0f} s; {in_cells:.0f} s in cells")


def by_torch(cells: list[Cell]) -> list[Cell]:
    return sorted(cells, key=lambda cell: version_order(torch_of(cell)), reverse=True)


def grid(cell: Cell) -> str:
    keys = {"cases": [cell.target], "with": cell.added, "override": cell.forced, "as-of": str(cell.as_of)}
    return "[[grid]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in (keys | cell.combination).items())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=30)
    parser.add_argument("--both-ways", action="store_true", help="run them forked and fresh, and time both")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random.seed(options.seed)
    published = [cell for cell in load_cells([], published=True) if cell.verdict in RAN and cell.device == CPU]
    if options.both_ways:
        both_ways(published, options.cells)
    else:
        from_records(random.sample(published, options.cells))
