"""Many records -> one for each cell. The order of the records, and repeats among them, make no difference."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from datetime import date, datetime

from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version_order
from gpumatrix.model.words import NO_EVIDENCE
from gpumatrix.results.store import encode


def merge(records: Iterable[Cell]) -> list[Cell]:
    places: dict[Hashable, list[Cell]] = defaultdict(list)
    for record in records:
        where = record.environment or (_asked(record), record.forced, record.as_of)
        places[record.target, record.device, where].append(record)
    cells = [cell for place in places.values() for cell in _newest(place)]
    # What never got as far as a lock has no environment to match on, so it gives way by what was asked for.
    unlocked = {cell.target for cell in cells if not cell.environment}
    answers: dict[Hashable, set[tuple[datetime, date]]] = defaultdict(set)
    for cell in cells:
        if cell.target in unlocked and cell.environment and cell.verdict not in NO_EVIDENCE:
            answers[_question(cell)].add((cell.time, cell.as_of))
    return in_order(cell for cell in cells if cell.environment or not _gives_way(cell, answers[_question(cell)]))


def in_order(cells: Iterable[Cell]) -> list[Cell]:
    asked: dict[tuple[tuple[str, str], ...], list[Cell]] = defaultdict(list)
    for cell in cells:
        asked[_asked(cell)].append(cell)
    ordered = []
    for combination in sorted(asked, key=lambda pins: [(name, version_order(value)) for name, value in pins]):
        ordered += sorted(
            asked[combination],
            key=lambda one: (one.as_of, one.forced, one.environment or "", one.device, one.test or "", one.stand_ins),
        )
    return sorted(ordered, key=lambda cell: cell.target)


def _newest(place: list[Cell]) -> Iterator[Cell]:
    """Of one target in one environment on one device."""
    if len(place) == 1:
        yield from place
        return
    has_ties = len({record.time for record in place}) < len(place)
    place.sort(key=lambda record: (record.time, has_ties and encode(record)))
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
    if newest is None or (newest.test and not newest.collection):
        return None  # a test whose process died before collection says nothing of the others
    tests = {one.test for one in (place if newest.test else [newest]) if one.collection == newest.collection}
    return (tests, newest.time) if len(tests) >= newest.collected else None


def _asked(cell: Cell) -> tuple[tuple[str, str], ...]:
    return tuple(sorted(cell.combination.items()))


def _question(cell: Cell) -> Hashable:
    return cell.target, cell.device, _asked(cell), cell.forced


def _gives_way(cell: Cell, answers: set[tuple[datetime, date]]) -> bool:
    if cell.verdict in NO_EVIDENCE:
        return bool(answers)
    was_as_of_now = cell.as_of == cell.time.date()
    return any(time > cell.time and (was_as_of_now or as_of == cell.as_of) for time, as_of in answers)
