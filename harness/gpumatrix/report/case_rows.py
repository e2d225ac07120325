"""What tells one target's cells apart, and what they share."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from gpumatrix.model.cell import Cell
from gpumatrix.report.wording import NONE, on_device

Row = tuple[str, ...]

DIFFERENCES_SHOWN = 3


def rows_of(cells: Sequence[Cell]) -> tuple[list[str], list[Row], str]:
    """The names of the columns, each cell's row, and a line for the rest."""
    axes = list(dict.fromkeys(name for cell in cells for name in cell.combination))
    if any("torch" in cell.packages for cell in cells):
        axes = ["torch", *(name for name in axes if name != "torch")]
    asked = (*axes, "with", "forced", "device")
    columns = {_heading(name): _values(name, cells) for name in (*asked, "python", "cuda", "as of")}
    shown = [name for name in map(_heading, asked) if len(set(columns[name])) > 1]

    def rows() -> list[Row]:
        return list(zip(*(columns[name] for name in shown or ["device"]), strict=True))

    # Two environments never share a row: the first things that differ between them get columns too.
    clashes = _clashes(cells, rows())
    for name in _tiebreakers(clashes):
        if any(len(set(_values(name, clash))) > 1 for clash in clashes):
            columns[_heading(name)] = _values(name, cells)
            shown.append(_heading(name))
            clashes = _clashes(cells, rows())
    return shown or ["device"], rows(), _shared(columns, shown)


def _values(name: str, cells: Sequence[Cell]) -> list[str]:
    facts: dict[str, Callable[[Cell], str | None]] = {
        "python": lambda cell: cell.combination.get(name) or (cell.python or "").rpartition(".")[0],
        "cuda": lambda cell: cell.combination.get(name) or cell.cuda,
        "with": lambda cell: ", ".join(cell.added),
        "forced": lambda cell: ", ".join(cell.forced),
        "device": lambda cell: cell.device,
        "as of": lambda cell: str(cell.as_of),
        "environment": lambda cell: (cell.environment or "")[:7],
    }
    value = facts.get(name, lambda cell: cell.combination.get(name) or cell.packages.get(name))
    return [value(cell) or NONE for cell in cells]


def _heading(name: str) -> str:
    return "CUDA" if name == "cuda" else name


def _clashes(cells: Sequence[Cell], rows: list[Row]) -> list[list[Cell]]:
    """For each row that holds several environments, a cell of each."""
    examples = {(row, cell.environment or cell.as_of): cell for cell, row in zip(cells, rows, strict=True)}
    if len(examples) == len(set(rows)):
        return []
    found: dict[Row, list[Cell]] = defaultdict(list)
    for (row, _), cell in examples.items():
        found[row].append(cell)
    return [its for its in found.values() if len(its) > 1]


def _tiebreakers(clashes: list[list[Cell]]) -> Iterator[str]:
    yield from ("python", "cuda", "as of")
    differing = {
        name
        for first, *others in clashes
        for other in others
        for name, _ in first.packages.items() ^ other.packages.items()
    }
    yield from sorted(differing)[:DIFFERENCES_SHOWN]
    yield "environment"


def _shared(columns: dict[str, list[str]], shown: list[str]) -> str:
    distinct = {name: sorted(set(values)) for name, values in columns.items() if name not in shown}
    dates, devices = distinct.pop("as of", None), distinct.pop("device", None)
    parts = [f"{name} {values[0]}" for name, values in distinct.items() if len(values) == 1 and values != [NONE]]
    parts += [on_device(devices[0])] if devices else []
    parts += [f"as of {' to '.join(dict.fromkeys((dates[0], dates[-1])))}"] if dates else []
    return ", ".join(parts)
