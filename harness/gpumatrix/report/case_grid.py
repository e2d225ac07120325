"""For each target, a grid of versions with the verdicts, and each error once."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import pandas as pd
from msgspec import Struct

from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version_order
from gpumatrix.model.words import Verdict
from gpumatrix.plan.targets import summary_of
from gpumatrix.report.case_rows import Row, rows_of
from gpumatrix.report.wording import STAND_IN, brief

PIVOT_COLUMNS = 4
HEADING_LIMIT = 20


class CaseGrid(Struct, frozen=True):
    target: str
    summary: str
    report: str | None
    shared: str  # what all of its cells have in common
    tests: dict[str, list[str]]  # a column -> its tests, where its heading does not name them
    grid: pd.DataFrame
    versions: int  # how many of the grid's columns, from the left, hold versions
    errors: list[tuple[str, str]]  # each with the mark that the grid gives it
    notes: list[str]
    cells: list[Cell]


def case_grids(cells: Sequence[Cell]) -> Iterator[CaseGrid]:
    by_target: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        by_target[cell.target].append(cell)
    for its in by_target.values():
        yield _case_grid(its)


def _case_grid(cells: list[Cell]) -> CaseGrid:
    names, rows, shared = rows_of(cells)
    errors, words = _verdict_words(cells)
    ranks = {value: rank for rank, value in enumerate(sorted(set().union(*rows), key=version_order))}
    ordered = sorted(set(rows), key=lambda row: tuple(map(ranks.__getitem__, row)))
    alike = _by_test(cells, rows, words, ordered)
    headings = _headings(list(alike.values()))
    grid = pd.DataFrame(
        [(*row, *verdicts) for row, *verdicts in zip(ordered, *alike, strict=True)],
        columns=[*names, *headings],
        dtype=object,
    )
    pivoted = _pivot(grid) if len(names) == 2 and list(headings) == ["verdict"] else None
    if len(ordered) == 1 and len(alike) > 1:  # with no versions to compare, the tests go down the page
        pivoted = pd.DataFrame({"test": list(headings), "verdict": [verdict for (verdict,) in alike]}, dtype=object)
    notes = [f"{STAND_IN} stand-in: {one}" for one in sorted({one for cell in cells for one in cell.stand_ins})]
    return CaseGrid(
        target=cells[0].target,
        summary=summary_of(cells[0].target),
        report=cells[0].report,
        shared=shared,
        tests={heading: tests for heading, tests in headings.items() if tests},
        grid=grid if pivoted is None else pivoted,
        versions=len(names) if pivoted is None else 1,
        errors=errors,
        notes=notes + sorted({cell.note for cell in cells if cell.note}),
        cells=cells,
    )


def _verdict_words(cells: list[Cell]) -> tuple[list[tuple[str, str]], list[str]]:
    """The distinct errors, and each cell's verdict with the mark of its error."""

    @cache
    def kind_of(error: str, ran: bool) -> str:
        """Errors that differ only in numbers are one error; reasons for not running name versions that matter."""
        return re.sub(r"\d+", "0", brief(error)) if ran else error

    kinds = [
        None if cell.verdict is Verdict.PASS else kind_of(cell.error or cell.verdict, bool(cell.category))
        for cell in cells
    ]
    first: dict[str | None, Cell] = {}
    for kind, cell in zip(kinds, cells, strict=True):
        if kind:
            first.setdefault(kind, cell)
    marks = {kind: f"[{number}]" if len(first) > 1 else "" for number, kind in enumerate(first, 1)}
    words = [
        f"{cell.verdict.value}{STAND_IN * bool(cell.stand_ins)} {marks.get(kind, '')}".rstrip()
        for cell, kind in zip(cells, kinds, strict=True)
    ]
    return [(marks[kind], brief(cell.error or cell.verdict)) for kind, cell in first.items()], words


def _by_test(cells: list[Cell], rows: list[Row], words: list[str], ordered: list[Row]) -> dict[Row, list[Cell]]:
    """Each column of verdicts, with a cell of each test that has it."""
    found: dict[str, dict[Row, str]] = defaultdict(dict)
    for cell, row, word in zip(cells, rows, words, strict=True):
        its = found[cell.test or ""]
        its[row] = f"{its[row]} / {word}" if its.get(row, word) != word else word  # with and without a stand-in
    whole_file = found.pop("", {}) if len(found) > 1 else {}  # what befell it befell each of its tests
    examples = {cell.test or "": cell for cell in cells}
    alike: dict[Row, list[Cell]] = defaultdict(list)
    for test in sorted(found, key=lambda test: (examples[test].workaround, test)):
        alike[tuple(found[test].get(row) or whole_file.get(row, "not run") for row in ordered)].append(examples[test])
    return alike


def _headings(columns: list[list[Cell]]) -> dict[str, list[str]]:
    """Each column's heading, with the tests that it does not name."""
    if len(columns) == 1:
        return {"workaround" if all(cell.workaround for cell in columns[0]) else "verdict": []}
    headings: dict[str, list[str]] = {}
    for number, its in enumerate(columns, 1):
        tests = [f"{cell.test} (workaround)" if cell.workaround else f"{cell.test}" for cell in its]
        if all(cell.workaround for cell in its) and "workaround" not in headings:
            headings["workaround"] = [f"{cell.test}" for cell in its]
        elif len(tests) == 1 and len(tests[0]) <= HEADING_LIMIT:
            headings[tests[0]] = []
        else:
            headings[f"test {number}"] = tests
    return headings


def _pivot(grid: pd.DataFrame) -> pd.DataFrame | None:
    """A full product of two axes reads best with one of them across."""
    down, across = sorted(grid.columns[:2], key=lambda name: -grid[name].nunique())
    if grid[down].nunique() * grid[across].nunique() != len(grid) or grid[across].nunique() > PIVOT_COLUMNS:
        return None
    pivoted = grid.pivot(index=down, columns=across, values="verdict")
    pivoted = pivoted.loc[sorted(pivoted.index, key=version_order), sorted(pivoted.columns, key=version_order)]
    return pivoted.rename(columns=lambda value: f"{across} {value}").reset_index()
