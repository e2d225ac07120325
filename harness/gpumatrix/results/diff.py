"""What changed between two sets of results. Every pair of verdicts has an answer."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.model.cell import Cell
from gpumatrix.model.words import RAN, Verdict
from gpumatrix.results.lineage import FIRM, History, family, point
from gpumatrix.results.merge import merge
from gpumatrix.results.receipts import Account

LEFT_FOR_LATER = "left for the next run: the time budget ran out"
_INCIDENTAL = re.compile(r"(?<![A-Za-z\d])\d+(\.\d+)*(e[-+]?\d+)?")  # sizes and versions, but not the 16 of float16


class Change(StrEnum):
    BROKEN = "broken"
    FIXED = "fixed"
    CHANGED = "changed"
    FLAKY = "flaky"
    NOT_RUN = "not_run"
    OPEN = "open"  # it broke earlier, and no later release passes
    UNCOMPARED = "uncompared"  # it fails, and there is nothing earlier to compare it with


class Pair(Struct, frozen=True):
    before: Cell | None
    after: Cell | None  # None: the new results lack it

    @property
    def cell(self) -> Cell:
        known = self.after or self.before
        assert known
        return known

    @property
    def differences(self) -> dict[str, tuple[str | None, str | None]]:
        """The axes first."""
        if not (self.before and self.after):
            return {}
        ran = self.after.verdict in RAN
        old, new = (_facts(cell) if ran else cell.combination for cell in (self.before, self.after))
        unknown = () if self.before.driver and self.after.driver else ("driver",)  # recorded only where a GPU was used
        names = [
            name for name in dict.fromkeys([*self.after.combination, *sorted({*old, *new})]) if name not in unknown
        ]
        return {name: (old.get(name), new.get(name)) for name in names if old.get(name) != new.get(name)}


class Entry(Struct, frozen=True):
    """Cells with one error, and one change in common."""

    error: str | None
    pairs: list[Pair]
    shared: list[str]  # what differs in every one of them


Diff = dict[Change, list[Entry]]


def compare(old: Iterable[Cell], new: Iterable[Cell], *, lists_missing: bool = True) -> Diff:
    """Takes records as they were stored. Without `lists_missing`, what `new` lacks was not planned."""
    earlier = [record for record in old if not record.spare]
    cells = merge(record for record in new if not record.spare)
    history = History(earlier)
    passed = History(record for record in earlier if record.verdict is Verdict.PASS)
    passing = History(cell for cell in cells if cell.verdict is Verdict.PASS)
    found: dict[Change, list[Pair]] = {change: [] for change in Change}
    met: set[Hashable] = set()
    for cell in _for_each_test(cells, history):
        before = cell if history.holds(cell) else _baseline(cell, history.before(cell))
        met |= {_place(one) for one in (cell, before) if one}
        change = _change(before, cell)
        if change:
            found[change].append(Pair(before, cell))
        standing = cell if cell.verdict in FIRM else before and replace(before, test=cell.test)
        if change is not Change.BROKEN and standing and _fails(standing) and not passing.any_after(standing):
            found[Change.OPEN] += [Pair(last, standing) for last in passed.before(standing)[:1]]
    if lists_missing:
        whole_files = {_place(replace(cell, test=None)) for cell in cells}
        missing = [cell for cell in merge(earlier) if cell.verdict in RAN and _place(cell) not in met]
        found[Change.NOT_RUN] += [Pair(cell, None) for cell in missing if _place(cell) not in whole_files]
    return {change: _entries(change, pairs) for change, pairs in found.items()}


def exit_code(cells: Iterable[Cell], account: Account, diff: Diff) -> int:
    verdicts = {cell.verdict for cell in cells}
    if diff[Change.BROKEN]:
        return 1
    return 0 if account.is_complete and Verdict.ABORTED not in verdicts and verdicts & RAN else 3


def _for_each_test(cells: Iterable[Cell], history: History) -> Iterator[Cell]:
    """What became of a whole file became of each test that it had."""
    for cell in cells:
        tests = [] if cell.test or cell.verdict is Verdict.PASS else history.tests(cell)
        yield from [replace(cell, test=test) for test in tests] or [cell]


def _baseline(cell: Cell, candidates: Sequence[Cell]) -> Cell | None:
    """A cell that does as any of its neighbours did is no news."""
    return max(candidates, key=lambda one: (_outcome(one) == _outcome(cell), not _fails(one), one.time), default=None)


def _change(before: Cell | None, after: Cell) -> Change | None:
    if after.verdict is Verdict.FLAKY:
        return Change.FLAKY
    if after.verdict not in FIRM:
        was_meant_to = before or after.verdict is Verdict.ABORTED or after.error == LEFT_FOR_LATER
        return Change.NOT_RUN if was_meant_to else None
    if before is None:
        return None if after.verdict in (Verdict.PASS, Verdict.REPRODUCED) else Change.UNCOMPARED
    if _fails(before) != _fails(after):
        return Change.BROKEN if _fails(after) else Change.FIXED
    return Change.CHANGED if _outcome(before) != _outcome(after) else None


def _entries(change: Change, pairs: Iterable[Pair]) -> list[Entry]:
    by_error: dict[str, list[Entry]] = defaultdict(list)
    for pair in pairs:
        shown = pair.before if change is Change.FIXED else pair.after
        error = shown.error if shown else "it is not among the new results"
        names = [] if change is Change.NOT_RUN else list(pair.differences)
        same_error = by_error[_essence(error)]
        # The axes lead, since a dependency that happened to move the same night is in every cell.
        leading = {name for name in names if name in pair.cell.combination} or set(names)
        entry = next((one for one in same_error if leading & set(one.shared) or not (names or one.shared)), None)
        if entry:
            entry.pairs.append(pair)
            entry.shared[:] = [name for name in entry.shared if name in names]
        else:
            same_error.append(Entry(error, [pair], names))
    return sorted((entry for entries in by_error.values() for entry in entries), key=lambda entry: -len(entry.pairs))


def _fails(cell: Cell) -> bool:
    return cell.verdict is not Verdict.PASS


def _outcome(cell: Cell) -> tuple[Verdict, str]:
    return cell.verdict, _essence(cell.error)


def _essence(error: str | None) -> str:
    return _INCIDENTAL.sub("N", (error or "").partition("\n")[0])


def _place(cell: Cell) -> Hashable:
    return family(cell), point(cell), cell.test


def _facts(cell: Cell) -> dict[str, str | None]:
    """All that a result depends on and a record names."""
    origins = {name: f"{cell.packages.get(name, '')} ({origin})" for name, origin in cell.origins.items()}
    setting = {"python": cell.python, "cuda": cell.cuda, "the case's file": cell.source_hash[:7]}
    return {**cell.packages, **origins, **cell.combination, **setting, "driver": cell.driver}
