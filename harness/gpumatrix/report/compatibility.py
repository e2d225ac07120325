"""The compatibility table: a row for each combination, a column for each kind of error."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import pandas as pd

from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version_order
from gpumatrix.model.words import CPU, FAILING, Category, Kind, Verdict
from gpumatrix.report.frame import STACK
from gpumatrix.report.wording import NONE, STAND_IN, brief, on_device

VERSIONS = ("torch", "CUDA", "flash-attn", "transformers")
ROW = (*VERSIONS, "others", "as of")
COLUMNS = ("dtype", "mask-size", "int4-pack", "other")
ROWS_IN_ONE_PIECE = 40
LEGEND = {
    "fail": "fail: the case that is named ended with that kind of error.",
    "pass": "pass: every case of that kind that was run on the combination passed.",
    "partial": "partial: some passed, and others gave no answer.",
    "not run": "not run: no case of that kind gave an answer on the combination.",
}
STAND_IN_LEGEND = f"{STAND_IN} A stand-in took the place of a GPU kernel."
INCIDENTAL_LEGEND = "(version): not pinned; it came in as a dependency."
NONE_LEGEND = f"{NONE} in place of a version: not installed."
DATE_LEGEND = "as of: the date at which unpinned packages were resolved."


class _Fact(NamedTuple):
    column: str
    state: Literal["fail", "pass", "unanswered"]
    stand_in: bool = False
    target: str = ""
    caveat: str = ""


class Entry(NamedTuple):
    state: Literal["fail", "pass", "partial", "not run"]
    failing: tuple[str, ...] = ()
    stand_in: bool = False
    named: tuple[str, ...] = ()  # `failing`, each with what a reader must know of it

    @property
    def word(self) -> str:
        return self.state + STAND_IN * self.stand_in

    def __str__(self) -> str:
        return f"{self.word}: {', '.join(self.named)}" if self.failing else self.word


def compatibility(cells: Sequence[Cell]) -> dict[str, pd.DataFrame]:
    """One table for each device, with the columns ROW, COLUMNS (of entries), "remark" and "incidental"."""
    behind: dict[tuple[str, ...], list[Cell]] = defaultdict(list)
    for cell in cells:
        if not cell.workaround:
            behind[row_of(cell)].append(cell)
    table = pd.DataFrame(
        [(*row, *_findings(behind[row])) for row in sorted(behind, key=_position)],
        columns=["device", *ROW, *COLUMNS, "remark", "incidental"],
        dtype=object,
    )
    return {str(device): rows.drop(columns="device") for device, rows in table.groupby("device", sort=False)}


def title(device: str) -> str:
    return on_device(device) + ", which is no evidence about GPU kernels" * (device == CPU)


def legend(tables: dict[str, pd.DataFrame]) -> list[str]:
    entries: list[Entry] = [entry for table in tables.values() for column in COLUMNS for entry in table[column]]
    states = {entry.state for entry in entries}
    needed = {
        **{text: state in states for state, text in LEGEND.items()},
        STAND_IN_LEGEND: any(entry.stand_in for entry in entries),
        INCIDENTAL_LEGEND: any(any(table["incidental"]) for table in tables.values()),
        NONE_LEGEND: any((table[shown_versions(table)] == NONE).any(axis=None) for table in tables.values()),
        DATE_LEGEND: True,
    }
    return [text for text, is_needed in needed.items() if is_needed]


def shown_versions(table: pd.DataFrame) -> list[str]:
    """Someone testing other packages than these is spared their empty columns."""
    return list(VERSIONS) if (table[list(VERSIONS)] != NONE).any(axis=None) else []


def shown_columns(table: pd.DataFrame) -> list[str]:
    """Those to the left of the entries."""
    return [*shown_versions(table), *(["others"] if any(table["others"]) else []), "as of"]


def sections(table: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """The rows as they are shown. A long table is cut at each torch, so that its headings stay in sight."""
    found = defaultdict(list)
    for values in table.to_numpy().tolist():
        row = dict(zip(table.columns, values, strict=True))
        section = f"torch {row['torch']}".replace(f"torch {NONE}", "no torch") * (len(table) > ROWS_IN_ONE_PIECE)
        found[section].append(
            row | {name: f"({row[name]})" for name in row["incidental"]} | {"remark": brief(row["remark"])}
        )
    return found


def row_of(cell: Cell) -> tuple[str, ...]:
    torch, flash_attn, transformers = (cell.combination.get(name) or cell.packages.get(name, NONE) for name in STACK)
    others = [f"{name} {value}" for name, value in cell.combination.items() if name not in (*STACK, "cuda")]
    forced = [f"forced {name}" for name in cell.forced]
    return (
        cell.device,
        torch,
        cell.cuda or NONE,
        flash_attn,
        transformers,
        ", ".join([*others, *cell.added, *forced]),
        str(cell.as_of),
    )


def _findings(cells: list[Cell]) -> tuple[object, ...]:
    facts = {fact for cell in cells for fact in _facts(cell)}
    refusals = (f"uninstallable: {cell.error}" for cell in cells if cell.verdict is Verdict.UNINSTALLABLE)
    installed = [name for name in STACK if name in cells[0].packages]
    incidental = tuple(name for name in installed if not any(name in cell.combination for cell in cells))
    entries = (_entry([fact for fact in facts if fact.column == column]) for column in COLUMNS)
    return *entries, min(refusals, default=""), incidental


def _facts(cell: Cell) -> list[_Fact]:
    own = column_of(cell.checks)
    if cell.verdict is Verdict.PASS:
        return [_Fact(own, "pass", bool(cell.stand_ins))]
    unanswered = _Fact(own, "unanswered")  # what it was meant to check, if it failed in another way
    if cell.verdict in FAILING:
        return [_Fact(column_of(cell.category), "fail", bool(cell.stand_ins), cell.target, _caveat(cell)), unanswered]
    return [unanswered]


def _caveat(cell: Cell) -> str:
    """A case's bare name says that the combination has the bug of its report."""
    if cell.verdict is Verdict.REPRODUCED:
        return "usage" if cell.kind is Kind.USAGE else ""
    if cell.verdict is Verdict.FAILED:
        return "another error" if cell.report else ""
    return cell.verdict.value


def column_of(category: Category | None) -> str:
    return str(category) if category in COLUMNS else "other"


def _entry(facts: list[_Fact]) -> Entry:
    if failed := [fact for fact in facts if fact.state == "fail"]:
        caveats = {fact.target: fact.caveat for fact in sorted(failed, key=lambda fact: fact.caveat, reverse=True)}
        failing = tuple(sorted(caveats))
        named = tuple(f"{name} ({caveats[name]})" if caveats[name] else name for name in failing)
        return Entry("fail", failing, any(fact.stand_in for fact in failed), named)
    states = {fact.state for fact in facts}
    if "pass" not in states:
        return Entry("not run")
    return Entry("partial" if "unanswered" in states else "pass", stand_in=any(fact.stand_in for fact in facts))


def _position(row: tuple[str, ...]) -> tuple[object, ...]:
    device, *versions, others, as_of = row
    return (
        device == CPU,
        device,
        [version_order(word) for word in (*versions, *others.replace(",", " ").split())],
        as_of,
    )
