"""What the pages' scripts read. It comes as scripts, since a page opened from a file may not fetch."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import msgspec

from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version_order
from gpumatrix.model.words import FAILING
from gpumatrix.report import compatibility as compatible
from gpumatrix.report.frame import STACK
from gpumatrix.report.site.links import case_page, test_id
from gpumatrix.report.site.marks import device_order, state_of
from gpumatrix.report.wording import NONE
from gpumatrix.results.reproduce import reproduce_command

Places = dict[str, list[Cell]]


def script(name: str, content: object) -> str:
    # JSON.parse of a string is several times quicker than the same data as a literal.
    text = msgspec.json.encode(msgspec.json.encode(content).decode()).decode()
    return f'(window.DATA ??= {{}})["{name}"] = JSON.parse({text});\n'


def table_data(cells: Sequence[Cell], places: Places) -> dict[str, object]:
    tables = compatible.compatibility(cells)
    behind: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, its in places.items():
        behind[compatible.row_of(its[0])].append(name)
    width = len(compatible.ROW)
    rows = [
        {
            "device": device,
            "versions": row[:width],
            "entries": row[width:-1],
            "remark": row[-1],
            "places": behind[device, *row[:width]],
        }
        for device, table in tables.items()
        for row in sorted(table[[*compatible.ROW, *compatible.COLUMNS, "remark"]].to_numpy().tolist(), key=_age)[::-1]
    ]
    return {
        "versions": compatible.ROW,
        "columns": compatible.COLUMNS,
        "choices": {
            name: sorted({value for table in tables.values() for value in table[name]}, key=version_order)
            for name in STACK
        },
        "devices": list(tables),
        "pages": {target: case_page(target) for target in dict.fromkeys(cell.target for cell in cells)},
        "rows": rows,
    }


def _age(row: list[str]) -> list[object]:
    """A row without torch or transformers counts as the oldest, since it answers the fewest readers."""
    versions = dict(zip(compatible.ROW, row, strict=False))
    return [(versions[name] != "-", version_order(versions[name].strip("()"))) for name in ("torch", "transformers")]


def grid_data(places: Places) -> dict[str, object]:
    """In columns. An axis is stored once for each place or test, where it depends on no more than that."""
    placed = [(at, cell) for at, its in enumerate(places.values()) for cell in its if not cell.workaround]
    cells = [cell for _, cell in placed]
    tests = {test_id(cell): cell for cell in cells}
    numbers = {name: number for number, name in enumerate(tests)}
    samples = {"place": [its[0] for its in places.values()], "test": list(tests.values()), "cell": cells}

    def axis(
        per: str, value: Callable[[Cell], str], order: Callable[[str], tuple[object, ...]] = version_order
    ) -> object:
        found = [value(cell) for cell in samples[per]]
        ranks = {one: rank for rank, one in enumerate(sorted(set(found), key=order))}
        return {"per": per, "values": list(ranks), "ranks": [ranks[one] for one in found]}

    def package(name: str) -> object:
        return axis("place", lambda cell: cell.combination.get(name) or cell.packages.get(name, NONE))

    pinned = {name for cell in samples["place"] for name in cell.combination} - {"python", "cuda"}
    return {
        "places": list(places),
        "tests": list(tests),
        "place": [at for at, _ in placed],
        "test": [numbers[test_id(cell)] for cell in cells],
        "standIn": [bool(cell.stand_ins) for cell in tests.values()],
        "states": {cell.verdict: state_of(cell.verdict) for cell in cells},
        "pages": {cell.target: case_page(cell.target) for cell in tests.values()},
        "axes": {
            "device": axis("place", lambda cell: cell.device, device_order),
            "case": axis("test", lambda cell: cell.target),
            "category": axis("cell", lambda cell: (cell.verdict in FAILING and cell.category) or cell.checks),
            **{name: package(name) for name in (*STACK, *sorted(pinned - set(STACK)))},
            "CUDA": axis("place", lambda cell: cell.cuda or NONE),
            "Python": axis("place", lambda cell: ".".join((cell.python or NONE).split(".")[:2])),
            "as of": axis("place", lambda cell: str(cell.as_of)),
            "verdict": axis("cell", lambda cell: cell.verdict),
        },
    }


def detail_scripts(places: Places) -> Iterator[tuple[str, str]]:
    """Loaded when a cell is opened; the start of a place's name says from which file."""
    files: dict[str, dict[str, object]] = defaultdict(dict)
    for name, its in places.items():
        shared = ("combination", "device", "as_of", "python", "cuda", "platform", "packages", "origins")
        files[name[:2]][name] = {
            **{field: getattr(its[0], field) for field in shared},
            "cells": {test_id(cell): _detail(cell) for cell in its},
        }
    for start, content in files.items():
        yield f"data/cells/{start}.js", script(f"cells/{start}", content)


def _detail(cell: Cell) -> dict[str, object]:
    own = ("target", "test", "verdict", "category", "error", "traceback", "stand_ins", "note", "workaround", "driver")
    return {
        **{field: value for field in own if (value := getattr(cell, field))},
        "state": state_of(cell.verdict),
        "page": case_page(cell.target),
        "date": cell.time.date(),
        "command": reproduce_command(cell),
    }
