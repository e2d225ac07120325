"""For each target, a grid of versions with the verdicts, and each error once."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd
from msgspec import Struct

from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version_order
from gpumatrix.model.words import Verdict
from gpumatrix.report.wording import NONE, STAND_IN, brief

PIVOT_COLUMNS = 4


class CaseGrid(Struct, frozen=True):
    target: str
    report: str | None
    shared: str  # what all of its cells have in common
    tests: dict[str, list[str]]  # a column -> the tests that it stands for, where there are several
    grid: pd.DataFrame  # its index holds the versions
    notes: list[str]


def case_grids(cells: Sequence[Cell]) -> Iterator[CaseGrid]:
    by_target: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        by_target[cell.target].append(cell)
    for its in by_target.values():
        yield _case_grid(its)


def _case_grid(cells: list[Cell]) -> CaseGrid:
    axes = pd.DataFrame([_axes(cell) for cell in cells]).fillna(NONE)
    varying = [str(name) for name in axes if axes[name].nunique() > 1]
    if {"python", "CUDA"} & set(varying):  # worth a column only if nothing else tells the rows apart
        needed = [name for name in varying if name not in ("python", "CUDA")]
        varying = needed if len(axes[[*needed, "device"]].drop_duplicates()) == len(axes.drop_duplicates()) else varying
    shared = [f"{name} {axes[name][0]}" for name in axes if axes[name].nunique() == 1 and axes[name][0] != NONE]
    errors, words = _verdict_words(cells)
    index = sorted(varying, key=lambda name: name == "as of") or ["device"]
    tests, grid = _by_test(axes[index].assign(test=[_test_name(cell) for cell in cells], word=words), index)
    notes = [f"[{number}] {error}" if len(errors) > 1 else error for number, error in enumerate(errors, 1)]
    notes += [f"{STAND_IN} stand-in: {one}" for one in sorted({one for cell in cells for one in cell.stand_ins})]
    notes += sorted({cell.note for cell in cells if cell.note})
    if not tests and (pivoted := _pivot(grid)) is not None:
        dates = sorted(set(axes["as of"]))
        shared += [f"as of {dates[0]} to {dates[-1]}"] if len(dates) > 1 else []
        grid = pivoted
    return CaseGrid(cells[0].target, cells[0].report, ", ".join(shared), tests, grid, notes)


def _axes(cell: Cell) -> dict[str, str]:
    named = {("CUDA" if name == "cuda" else name): value for name, value in cell.combination.items()}
    torch = {"torch": cell.packages["torch"]} if "torch" in cell.packages else {}
    found = {"python": ".".join(cell.python.split(".")[:2]) if cell.python else NONE, "CUDA": cell.cuda or NONE}
    rest = {name: value for name, value in found.items() if name not in named}
    return {**torch, **named, **rest, "device": cell.device, "as of": str(cell.as_of)}


def _test_name(cell: Cell) -> str:
    return f"{cell.test} (workaround)" if cell.workaround else cell.test or ""


def _verdict_words(cells: list[Cell]) -> tuple[list[str], list[str]]:
    """The distinct errors, and each cell's verdict with the number of its error."""
    kinds = [None if cell.verdict is Verdict.PASS else _kind(cell) for cell in cells]
    first = {kind: cell for kind, cell in reversed(list(zip(kinds, cells, strict=True))) if kind}
    numbers = {kind: number for number, kind in enumerate(dict.fromkeys(filter(None, kinds)), 1)}
    words = [
        cell.verdict + STAND_IN * bool(cell.stand_ins) + (f" [{numbers[kind]}]" if kind and len(numbers) > 1 else "")
        for cell, kind in zip(cells, kinds, strict=True)
    ]
    return [brief(first[kind].error or first[kind].verdict) for kind in numbers], words


def _kind(cell: Cell) -> str:
    """Errors that differ only in numbers are one error; reasons for not running name versions that matter."""
    return re.sub(r"\d+", "0", brief(cell.error or "")) if cell.category else cell.error or cell.verdict


def _by_test(long: pd.DataFrame, index: list[str]) -> tuple[dict[str, list[str]], pd.DataFrame]:
    """Tests with the same verdicts everywhere share a column."""
    distinct = long.drop_duplicates()
    if distinct.duplicated([*index, "test"]).any():
        distinct = distinct.groupby([*index, "test"], sort=False)["word"].agg(" / ".join).reset_index()
    wide = distinct.pivot(index=index, columns="test", values="word")
    wide = wide.loc[
        sorted(wide.index, key=lambda row: list(map(version_order, row if isinstance(row, tuple) else [row])))
    ]
    if "" in wide and len(wide.columns) > 1:  # what befell the whole file befell each of its tests
        wide = wide.drop(columns="").apply(lambda column: column.fillna(wide[""]))
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for test in wide:
        alike[tuple(wide[test].fillna("not run"))].append(str(test))
    if len(alike) == 1:
        return {}, pd.DataFrame({"verdict": next(iter(alike))}, index=wide.index)
    labels = [f"test {number}" for number in range(1, len(alike) + 1)]
    return dict(zip(labels, alike.values(), strict=True)), pd.DataFrame(
        dict(zip(labels, alike, strict=True)), index=wide.index
    )


def _pivot(grid: pd.DataFrame) -> pd.DataFrame | None:
    """A full product of two axes reads best with one of them across."""
    names = [str(name) for name in grid.index.names if name != "as of"]
    if len(names) != 2:
        return None
    flat = grid.reset_index()
    down, across = sorted(names, key=lambda name: -flat[name].nunique())
    is_product = flat[down].nunique() * flat[across].nunique() == len(flat) and not flat.duplicated(names).any()
    if not is_product or flat[across].nunique() > PIVOT_COLUMNS:
        return None
    pivoted = flat.pivot(index=down, columns=across, values="verdict")
    pivoted = pivoted.loc[sorted(pivoted.index, key=version_order), sorted(pivoted.columns, key=version_order)]
    return pivoted.rename(columns=lambda value: f"{across} {value}")
