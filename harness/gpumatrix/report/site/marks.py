"""What a few cells of one device come to, as the pages draw it."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from msgspec import Struct

from gpumatrix.model.cell import Cell
from gpumatrix.model.words import CPU, FAILING, Verdict
from gpumatrix.report.site.links import cells_link

# Shared with the pages' scripts: a state -> its sign and its meaning.
STATES = {
    "pass": ("✓", "pass"),
    "fail": ("✕", "fail"),
    "partial": ("◐", "partly answered"),
    "unclear": ("?", "no answer about this bug"),
    "none": ("\N{EN DASH}", "not run"),
}
CELLS_LINKED = 60

Item = TypeVar("Item")
Key = TypeVar("Key")


class Mark(Struct, frozen=True):
    state: str
    device: str
    stand_in: bool
    link: str

    @property
    def on_gpu(self) -> bool:
        return self.device != CPU


def state_of(verdict: Verdict) -> str:
    return "pass" if verdict is Verdict.PASS else "fail" if verdict in FAILING else "none"


def mark(cells: Sequence[Cell], state: str | None = None) -> Mark:
    states = {state_of(cell.verdict) for cell in cells}
    own = "fail" if "fail" in states else "partial" if len(states) > 1 else states.pop()
    failing_first = sorted(cells, key=lambda cell: cell.verdict not in FAILING)
    stand_in = any(cell.stand_ins for cell in cells)
    return Mark(state or own, cells[0].device, stand_in, cells_link(failing_first[:CELLS_LINKED]))


def device_order(device: str) -> tuple[bool, str]:
    return device == CPU, device


def device_name(device: str) -> str:
    return "CPU" if device == CPU else device


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
