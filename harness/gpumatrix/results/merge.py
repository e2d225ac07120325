"""Many records -> one for each cell. The order of the records, and repeats among them, make no difference."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from datetime import datetime

from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version_order
from gpumatrix.model.words import NO_EVIDENCE


def merge(records: Iterable[Cell]) -> list[Cell]:
    places: dict[Hashable, list[Cell]] = defaultdict(list)
    for record in records:
        places[record.target, record.device, record.environment or (_asked(record), record.as_of)].append(record)
    cells = [cell for place in places.values() for cell in _newest(place)]
    # What never got as far as a lock has no environment to match on, so it gives way by what was asked for.
    resolved: dict[Hashable, datetime] = {}
    for cell in cells:
        if cell.environment and cell.verdict not in NO_EVIDENCE:
            resolved[_question(cell)] = max(cell.time, resolved.get(_question(cell), cell.time))
    return in_order(cell for cell in cells if cell.environment or not _gives_way(cell, resolved.get(_question(cell))))


def in_order(cells: Iterable[Cell]) -> list[Cell]:
    axes: dict[Hashable, object] = {}

    def position(cell: Cell) -> tuple[object, ...]:
        asked = _asked(cell)
        if asked not in axes:
            axes[asked] = [(name, version_order(value)) for name, value in asked]
        return (
            cell.target,
            axes[asked],
            cell.as_of,
            cell.environment or "",
            cell.device,
            cell.test or "",
            cell.stand_ins,
        )

    return sorted(cells, key=position)


def _newest(place: list[Cell]) -> Iterator[Cell]:
    """Of one target in one environment on one device."""
    place.sort(key=lambda record: (record.time, record.verdict, record.error or ""))
    evidence = {(one.test, one.stand_ins): one for one in place if one.verdict not in NO_EVIDENCE}
    current = _current_tests(place)
    kept = [cell for cell in evidence.values() if current is None or cell.test in current[0] or cell.time > current[1]]
    yield from kept
    answered = {cell.test for cell in kept}
    for test, cell in {one.test: one for one in place if one.verdict in NO_EVIDENCE}.items():
        gone = current is not None and test not in current[0] and cell.time <= current[1]
        if test not in answered and not gone and not (test is None and kept):
            yield cell


def _current_tests(place: list[Cell]) -> tuple[set[str | None], datetime] | None:
    """The tests that the target had when it last ran whole, and when that was. Others were renamed or removed."""
    newest = next((one for one in reversed(place) if one.verdict not in NO_EVIDENCE), None)
    if newest is None:
        return None
    tests = {one.test for one in place if one.collection == newest.collection}
    return (tests, newest.time) if len(tests) >= newest.collected else None


def _asked(cell: Cell) -> tuple[tuple[str, str], ...]:
    return tuple(sorted(cell.combination.items()))


def _question(cell: Cell) -> Hashable:
    return cell.target, cell.device, _asked(cell)


def _gives_way(cell: Cell, answered_at: datetime | None) -> bool:
    return answered_at is not None and (cell.verdict in NO_EVIDENCE or cell.time < answered_at)
