"""The compatibility table: a row for each combination, a column for each kind of error."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import pandas as pd

from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version_order
from gpumatrix.model.words import CPU, FAILING, Category, Verdict
from gpumatrix.report.frame import STACK
from gpumatrix.report.wording import NONE, STAND_IN

VERSIONS = ("torch", "CUDA", "flash-attn", "transformers")
ROW = (*VERSIONS, "others", "as of")
COLUMNS = ("dtype", "mask-size", "int4-pack", "other")
LEGEND = {
    "pass": "pass: every case of that kind that was run on the combination passed.",
    "partial": "partial: some passed, and others gave no answer.",
    "not run": "not run: no evidence either way.",
}
STAND_IN_LEGEND = f"{STAND_IN} A stand-in took the place of a GPU kernel."
DATE_LEGEND = "as of: the date at which unpinned packages were resolved."


class Entry(NamedTuple):
    state: Literal["fail", "pass", "partial", "not run"]
    failing: tuple[str, ...] = ()
    stand_in: bool = False

    @property
    def word(self) -> str:
        return self.state + STAND_IN * self.stand_in

    def __str__(self) -> str:
        return f"{self.word}: {', '.join(self.failing)}" if self.failing else self.word


def compatibility(cells: Sequence[Cell]) -> dict[str, pd.DataFrame]:
    """One table for each device, with the columns ROW, COLUMNS (of entries) and "remark"."""
    keys = ["device", *ROW]
    facts = pd.DataFrame(
        {(*row_of(cell), *fact) for cell in cells if not cell.workaround for fact in _facts(cell)},
        columns=[*keys, "column", "state", "about", "stand_in"],
    )
    if facts.empty:
        return {}
    facts["fact"] = list(zip(facts["state"], facts["about"], facts["stand_in"], strict=True))
    table = (
        facts.groupby([*keys, "column"])["fact"]
        .agg(list)
        .unstack()
        .reindex(columns=[*COLUMNS, "remark"])
        .astype(object)
    )
    for column in COLUMNS:
        table[column] = pd.Series([_entry(found) for found in table[column]], index=table.index, dtype=object)
    table["remark"] = [
        min(about for _, about, _ in found) if isinstance(found, list) else "" for found in table["remark"]
    ]
    ordered = table.loc[sorted(table.index, key=_position)].reset_index()
    return {str(device): rows.drop(columns="device") for device, rows in ordered.groupby("device", sort=False)}


def title(device: str) -> str:
    return "on the CPU, which is no evidence about GPU kernels" if device == CPU else f"on {device}"


def legend(tables: dict[str, pd.DataFrame]) -> list[str]:
    entries: list[Entry] = [entry for table in tables.values() for column in COLUMNS for entry in table[column]]
    states = {entry.state for entry in entries}
    stand_in = [STAND_IN_LEGEND] if any(entry.stand_in for entry in entries) else []
    return [*(text for state, text in LEGEND.items() if state in states), *stand_in, DATE_LEGEND]


def shown_versions(table: pd.DataFrame) -> list[str]:
    """Someone testing other packages than these is spared their empty columns."""
    return list(VERSIONS) if (table[list(VERSIONS)] != NONE).any(axis=None) else []


def row_of(cell: Cell) -> tuple[str, ...]:
    torch, flash_attn, transformers = (cell.combination.get(name) or cell.packages.get(name, NONE) for name in STACK)
    others = [f"{name} {value}" for name, value in cell.combination.items() if name not in (*STACK, "cuda")]
    forced = [f"forced {name}" for name in cell.forced]
    return cell.device, torch, cell.cuda or NONE, flash_attn, transformers, ", ".join(others + forced), str(cell.as_of)


def _facts(cell: Cell) -> list[tuple[str, str, str, bool]]:
    own = column_of(cell.checks)
    if cell.verdict is Verdict.PASS:
        return [(own, "pass", "", bool(cell.stand_ins))]
    unanswered = (own, "unanswered", "", False)  # what it was meant to check, if it failed in another way
    if cell.verdict in FAILING:
        return [(column_of(cell.category), "fail", cell.target, bool(cell.stand_ins)), unanswered]
    if cell.verdict is Verdict.UNINSTALLABLE:
        return [unanswered, ("remark", "", f"uninstallable: {cell.error}", False)]
    return [unanswered]


def column_of(category: Category | None) -> str:
    return category.value if category and category.value in COLUMNS else "other"


def _entry(found: object) -> Entry:
    facts: list[tuple[str, str, bool]] = found if isinstance(found, list) else []
    states = {state for state, _, _ in facts}
    if failed := [(about, stand_in) for state, about, stand_in in facts if state == "fail"]:
        return Entry("fail", tuple(sorted({about for about, _ in failed})), any(stand_in for _, stand_in in failed))
    if "pass" not in states:
        return Entry("not run")
    return Entry("partial" if "unanswered" in states else "pass", stand_in=any(stand_in for _, _, stand_in in facts))


def _position(row: tuple[str, ...]) -> tuple[object, ...]:
    device, *versions, others, as_of = row
    return (
        device == CPU,
        device,
        [version_order(word) for word in (*versions, *others.replace(",", " ").split())],
        as_of,
    )
