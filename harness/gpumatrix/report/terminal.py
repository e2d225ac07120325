"""Results for a terminal or a pipe. Colour only repeats what the words say, and nothing is cut off."""

from collections.abc import Iterable, Iterator, Sequence
from textwrap import wrap
from typing import Any

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from gpumatrix.judge.cleaning import printable
from gpumatrix.model.cell import Cell
from gpumatrix.report import compatibility as compatible
from gpumatrix.report.case_grid import CaseGrid, case_grids
from gpumatrix.report.compatibility import COLUMNS
from gpumatrix.report.wording import meanings, style_of, tally

GAP = 2
TESTS_NAMED = 3

Line = list[tuple[str, str]]  # pieces of text, each with its style


def print_results(cells: Sequence[Cell], console: Console) -> None:
    lines = _lines(cells, console.width)
    pieces: Iterable[tuple[str, str]] = (piece for line in lines for piece in (*line, ("\n", "")))
    if console.color_system is None:  # one piece is much quicker
        pieces = [("".join([text for text, _ in pieces]), "")]
    segments = (Segment(printable(text), Style.parse(style) if style else None) for text, style in pieces)
    console.print(Segments(segments), crop=False)


def _lines(cells: Sequence[Cell], width: int) -> Iterator[Line]:
    for grid in case_grids(cells):
        yield from _case(grid, width)
        yield []
    yield from _wrapped(tally(cells), width, style="bold")
    for line in meanings(cells):
        yield from _wrapped(line, width, indent=2, style="dim")
    tables = compatible.compatibility(cells)
    for device, table in tables.items():
        yield []
        yield from _wrapped(f"Compatibility table, {compatible.title(device)}", width, style="bold")
        yield from _compatibility(compatible.sections(table), compatible.shown_columns(table), width)
    if tables:
        yield []
        for line in compatible.legend(tables):
            yield from _wrapped(line, width, style="dim")


def _case(case: CaseGrid, width: int) -> Iterator[Line]:
    yield [(case.target, "bold underline")]
    yield from _wrapped(case.summary, width, indent=2, hang=0)
    if case.report:
        yield [(f"  {case.report}", "cyan")]
    yield from _wrapped(case.shared, width, indent=2, style="dim")
    yield []
    columns = [[str(name), *values] for name, values in zip(case.grid, case.grid.to_numpy().T.tolist(), strict=True)]
    versions, waiting = columns[: case.versions], columns[case.versions :]
    while waiting:  # columns that do not fit go into a further grid
        count = 1
        while count < len(waiting) and _fits(versions + waiting[: count + 1], width - 2):
            count += 1
        yield from _aligned(versions + waiting[:count], indent=2)
        del waiting[:count]
        if waiting or case.tests or case.errors or case.notes:
            yield []
    for label, tests in case.tests.items():
        more = f" and {len(tests) - TESTS_NAMED} more" if len(tests) > TESTS_NAMED else ""
        yield from _wrapped(f"{label}: {', '.join(tests[:TESTS_NAMED])}{more}", width, indent=2)
    for note in (*(f"{mark} {error}".lstrip() for mark, error in case.errors), *case.notes):
        yield from _wrapped(note, width, indent=2)


def _compatibility(sections: dict[str, list[dict[str, Any]]], versions: list[str], width: int) -> Iterator[Line]:
    """What does not fit into a row goes below it: first the failing cases, then the other packages, then the date."""
    rows = [row for section in sections.values() for row in section]
    layouts = [(versions, True), (versions, False)]
    for moved in (["others"], ["others", "as of"]):
        layouts.append(([name for name in versions if name not in moved] or versions, False))
    for shown, names_cases in layouts:
        columns = [[name, *(row[name] for row in rows)] for name in shown]
        columns += [[name, *(str(row[name]) if names_cases else row[name].word for row in rows)] for name in COLUMNS]
        if _fits(columns, width):
            break
    lines = _aligned(columns)
    header = next(lines)
    for section in sections.values():
        yield from ([], header)
        for row, line in zip(section, lines, strict=False):
            yield line
            about = [f"with {row['others']}"] if row["others"] and "others" not in shown else []
            about += [f"as of {row['as of']}"] if "as of" not in shown else []
            yield from _below(", ".join(about), {} if names_cases else row, width)
            yield from _wrapped(row["remark"], width, indent=2, style="yellow")


def _below(about: str, row: dict[str, Any], width: int) -> Iterator[Line]:
    failing = [name for name in COLUMNS if name in row and row[name].failing]
    failures = [f"{f'{name} ' * (len(failing) > 1)}fails: {', '.join(row[name].named)}" for name in failing]
    if about and len(failures) == 1 and len(f"  {about}; {failures[0]}") <= width:
        yield [(f"  {about}; ", "dim"), (failures[0], "red")]
        return
    yield from _wrapped(about, width, indent=2, style="dim")
    for failure in failures:
        yield from _wrapped(failure, width, indent=2, style="red")


def _fits(columns: list[list[str]], width: int) -> bool:
    return sum(_widths(columns)) - GAP <= width


def _widths(columns: list[list[str]]) -> list[int]:
    return [max(map(len, column)) + GAP for column in columns]


def _aligned(columns: list[list[str]], indent: int = 0) -> Iterator[Line]:
    """Each column starts with its heading."""
    widths = [*_widths(columns[:-1]), 0]
    padded = [
        [(heading.ljust(size), "bold"), *((text.ljust(size), style_of(text)) for text in texts)]
        for (heading, *texts), size in zip(columns, widths, strict=True)
    ]
    return ([(" " * indent, ""), *row] for row in zip(*padded, strict=True))


def _wrapped(text: str, width: int, indent: int = 0, style: str = "", hang: int = 2) -> Iterator[Line]:
    first, later = " " * indent, " " * (indent + hang)
    if text:
        for line in wrap(text, max(width, 40), initial_indent=first, subsequent_indent=later, break_on_hyphens=False):
            yield [(line, style)]
