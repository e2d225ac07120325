"""Results for a terminal or a pipe. Colour only repeats what the words say, and nothing is cut off."""

from collections.abc import Iterator, Sequence
from textwrap import wrap

import pandas as pd
from rich.console import Console
from rich.text import Text

from gpumatrix.model.cell import Cell
from gpumatrix.report import compatibility as compatible
from gpumatrix.report.case_grid import CaseGrid, case_grids
from gpumatrix.report.compatibility import COLUMNS
from gpumatrix.report.wording import brief, style_of, tally

GAP = 2


def print_results(cells: Sequence[Cell], console: Console) -> None:
    console.print(Text("\n").join(_lines(cells, console.width)), soft_wrap=True)


def _columns(header: Sequence[str], rows: Sequence[Sequence[str]], indent: int = 0) -> list[Text]:
    widths = _widths(header, rows)
    lines = [Text(" " * indent).append(_pad(header, widths).plain, style="bold")]
    return lines + [Text(" " * indent) + _pad(row, widths) for row in rows]


def _lines(cells: Sequence[Cell], width: int) -> Iterator[Text]:
    for grid in case_grids(cells):
        yield from _case(grid, width)
        yield Text()
    yield from _wrapped(tally(cells), width)
    tables = compatible.compatibility(cells)
    for device, table in tables.items():
        yield Text()
        yield from _wrapped(f"Compatibility table, {compatible.title(device)}", width, style="bold")
        yield from _compatibility(table, width)
    for line in compatible.legend(tables) if tables else ():
        yield from _wrapped(line, width, style="dim")


def _case(case: CaseGrid, width: int) -> Iterator[Text]:
    yield Text(case.target, style="bold underline")
    yield from _wrapped(case.shared, width, indent=2, style="dim")
    for label, tests in case.tests.items():
        more = f" and {len(tests) - 3} more" if len(tests) > 3 else ""
        yield from _wrapped(f"{label}: {', '.join(tests[:3])}{more}", width, indent=2)
    flat = case.grid.reset_index()
    versions, waiting = list(flat.columns[: case.grid.index.nlevels]), list(case.grid.columns)
    while waiting:  # columns that do not fit go into a further grid
        count = next((n for n in range(len(waiting), 1, -1) if _fits(flat[versions + waiting[:n]], width - 2)), 1)
        part = flat[versions + waiting[:count]]
        yield from _columns(list(part.columns), part.to_numpy().tolist(), indent=2)
        del waiting[:count]
    for note in case.notes:
        yield from _wrapped(note, width, indent=2)
    if case.report:
        yield Text(f"  {case.report}", style="cyan")


def _compatibility(table: pd.DataFrame, width: int) -> Iterator[Text]:
    versions = compatible.shown_versions(table)
    others = ["others"] if table["others"].any() else []
    whole = table[[*versions, *others, "as of", *COLUMNS]].map(str)
    if _fits(whole, width):
        lines = _columns(list(whole.columns), whole.to_numpy().tolist())
        yield lines[0]
        for line, remark in zip(lines[1:], table["remark"], strict=True):
            yield line
            yield from _wrapped(brief(remark), width, indent=2)
        return
    # Too narrow for one line a row: the other packages and the failing cases go below it.
    first = versions or ["as of"]
    rows = table.to_dict("records")
    lines = _columns(
        [*first, *COLUMNS], [[*(row[name] for name in first), *(row[name].word for name in COLUMNS)] for row in rows]
    )
    yield lines[0]
    for line, row in zip(lines[1:], rows, strict=True):
        yield line
        about = [row["others"] and f"with {row['others']}", f"as of {row['as of']}" if versions else ""]
        yield from _wrapped(", ".join(filter(None, about)), width, indent=2, style="dim")
        for name in COLUMNS:
            if row[name].failing:
                yield from _wrapped(f"{name} fails: {', '.join(row[name].failing)}", width, indent=2, style="red")
        yield from _wrapped(brief(row["remark"]), width, indent=2)


def _fits(frame: pd.DataFrame, width: int) -> bool:
    return sum(_widths(list(frame.columns), frame.to_numpy().tolist())) - GAP <= width


def _widths(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(len, column)) + GAP for column in zip(header, *rows, strict=True)]


def _pad(row: Sequence[str], widths: Sequence[int]) -> Text:
    line = Text.assemble(*((value.ljust(width), style_of(value)) for value, width in zip(row, widths, strict=True)))
    line.rstrip()
    return line


def _wrapped(text: str, width: int, indent: int = 0, style: str = "") -> Iterator[Text]:
    first, later = " " * indent, " " * (indent + 2)
    for line in wrap(text, max(width, 40), initial_indent=first, subsequent_indent=later, break_on_hyphens=False):
        yield Text(line, style=style)
