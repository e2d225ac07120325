"""Which earlier record a cell is compared with."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from packaging.version import Version

from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version
from gpumatrix.model.words import RAN, Verdict

# A flaky try says nothing of how things stood; as a baseline it would hide the change from the pass before it.
FIRM = RAN - {Verdict.FLAKY}
_SETTINGS = ("python", "cuda", "built-for")
_UNRESOLVED = ("nightly", "unreleased")  # in a cell that never got its lock


class Step(NamedTuple):
    """A value's place on its axis. Nightlies and commits come after every release."""

    unreleased: bool
    version: Version
    text: str


Point = tuple[Step, ...]


def kind_of_device(cell: Cell) -> str:
    """A release that breaks on import never reaches the GPU, and must still meet last night's pass on it."""
    return cell.idle_gpu or cell.device


def family(cell: Cell) -> Hashable:
    """Cells of one family differ only in their test and in their packages' versions."""
    shape = tuple((name, None if _step(name, value) else value) for name, value in sorted(cell.combination.items()))
    return cell.target, kind_of_device(cell), cell.platform, shape


def point(cell: Cell) -> Point:
    return tuple(filter(None, (_step(name, value) for name, value in sorted(cell.combination.items()))))


def precedes(earlier: Point, later: Point) -> bool:
    """On every axis. Only releases precede a release: what broke in a nightly is news again once it ships."""
    return all(
        one.version <= other.version and one.unreleased <= other.unreleased
        for one, other in zip(earlier, later, strict=True)
    )


class History:
    def __init__(self, records: Iterable[Cell]) -> None:
        self._records: dict[Hashable, dict[str | None, list[Cell]]] = defaultdict(lambda: defaultdict(list))
        for record in records:
            if record.verdict in FIRM:
                self._records[family(record)][record.test].append(record)
        self._lines: dict[Hashable, _Line] = {}

    def tests(self, cell: Cell) -> list[str]:
        """Those that the cell's target had when it was last collected."""
        by_test = self._records.get(family(cell), {})
        last = [max(its, key=lambda record: record.time) for test, its in by_test.items() if test]
        newest = max(last, key=lambda record: record.time, default=cell)
        return sorted(record.test for record in last if record.test and record.collection == newest.collection)

    def holds(self, cell: Cell) -> bool:
        """Whether this very result is among the records, as a reused one is."""
        same = self._line(cell).at.get(point(cell), ())
        return any(
            (one.time, one.environment, one.verdict) == (cell.time, cell.environment, cell.verdict) for one in same
        )

    def before(self, cell: Cell) -> list[Cell]:
        """The same combination; else the release before it on each axis; else the nearest that is older on several."""
        line, here = self._line(cell), point(cell)
        points = [here] if here in line.at else list(line.neighbours(here)) or line.nearest(here)
        return [max(line.at[one], key=lambda record: _closeness(record, cell)) for one in points]

    def any_after(self, cell: Cell) -> bool:
        """A fix on a main branch does not follow a release: users cannot install it yet."""
        here = point(cell)
        return any(
            other != here and precedes(here, other) and _released(other) == _released(here)
            for other in self._line(cell).newest_first
        )

    def _line(self, cell: Cell) -> "_Line":
        # What stops a whole file says nothing of its tests' names or stand-ins, and holds for them all.
        stand_ins = cell.stand_ins if cell.collection or cell.verdict is Verdict.PASS or cell.stand_ins else None
        key = family(cell), cell.test, stand_ins
        if key not in self._lines:
            by_test = self._records.get(key[0], {})
            own = [one for one in by_test.get(cell.test, ()) if stand_ins in (None, one.stand_ins)]
            self._lines[key] = _Line([*own, *(by_test.get(None, ()) if cell.test else ())])
        return self._lines[key]


class _Line:
    """The records of one test in one family."""

    def __init__(self, records: Iterable[Cell]) -> None:
        self.at: dict[Point, list[Cell]] = defaultdict(list)
        for record in records:
            self.at[point(record)].append(record)
        self.newest_first = sorted(self.at, key=self._order, reverse=True)
        self._along: dict[Hashable, list[Point]] = defaultdict(list)
        for one in reversed(self.newest_first):
            for axis in range(len(one)):
                self._along[_without(axis, one)].append(one)

    def neighbours(self, here: Point) -> Iterator[Point]:
        for axis, step in enumerate(here):
            along = self._along.get(_without(axis, here), [])
            end = len(along) if step.unreleased else bisect_left(along, step, key=lambda one: one[axis])
            earlier = (along[index] for index in reversed(range(end)))
            if found := next((one for one in earlier if precedes(one, here)), None):
                yield found

    def nearest(self, here: Point) -> list[Point]:
        return next(([one] for one in self.newest_first if precedes(one, here)), [])

    def _order(self, one: Point) -> tuple[object, ...]:
        """Commits of one version are in the order in which they were measured."""
        return [step[:2] for step in one], min(record.time for record in self.at[one]), one


@cache
def _step(name: str, value: str) -> Step | None:
    if value in _UNRESOLVED:
        return Step(True, Version("9999!0"), value)
    number = None if name in _SETTINGS else version(value.partition("@")[0])
    return Step(number.is_devrelease or "@" in value, number, value) if number else None


def _released(one: Point) -> list[bool]:
    return [not step.unreleased for step in one]


def _without(axis: int, one: Point) -> Hashable:
    return axis, one[:axis], one[axis + 1 :]


def _closeness(record: Cell, cell: Cell) -> tuple[object, ...]:
    """A matrix may hold one combination as of two dates; each has a history of its own."""
    return record.environment == cell.environment, -abs(record.as_of - cell.as_of), record.time, record.verdict
