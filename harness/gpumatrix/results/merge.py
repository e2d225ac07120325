"""Many records -> one for each cell. The order of the records, and repeats among them, make no difference."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import date, datetime

from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version_order
from gpumatrix.model.words import NO_EVIDENCE
from gpumatrix.results.store import encode


def merge(records: Iterable[Cell]) -> list[Cell]:
    places: dict[Hashable, list[Cell]] = defaultdict(list)
    for record in records:
        where = record.environment or (_question(record), record.as_of)
        places[record.target, record.device, where].append(record)
    return in_order(_without_superseded([cell for place in places.values() for cell in _newest(place)]))


def in_order(cells: Iterable[Cell]) -> list[Cell]:
    asked: dict[tuple[tuple[str, str], ...], list[Cell]] = defaultdict(list)
    for cell in cells:
        asked[_asked(cell)].append(cell)
    ordered = []
    for combination in sorted(asked, key=lambda pins: [(name, version_order(value)) for name, value in pins]):
        ordered += sorted(asked[combination], key=_position)
    return sorted(ordered, key=lambda cell: cell.target)


def _position(cell: Cell) -> tuple[object, ...]:
    return cell.as_of, cell.forced, cell.added, cell.environment or "", cell.device, cell.test or "", cell.stand_ins


def _newest(place: list[Cell]) -> list[Cell]:
    """Of one target in one environment on one device."""
    if len(place) == 1:
        return place
    has_ties = len({record.time for record in place}) < len(place)
    place.sort(key=lambda record: (record.time, has_ties and encode(record)))
    is_gone = _gone_tests(place)
    evidence = {(one.test, one.stand_ins): one for one in place if one.verdict not in NO_EVIDENCE}
    kept = [cell for cell in evidence.values() if not is_gone(cell)]
    answered = {None, *(cell.test for cell in kept)} if kept else set()
    unanswered = {one.test: one for one in place if one.verdict in NO_EVIDENCE and one.test not in answered}
    return kept + [cell for cell in unanswered.values() if not is_gone(cell)]


def _gone_tests(place: list[Cell]) -> Callable[[Cell], bool]:
    """Tells the tests that the target no longer had when it last ran whole: they were renamed or removed."""
    newest = next((one for one in reversed(place) if one.verdict not in NO_EVIDENCE), None)
    if newest is None or (newest.test and not newest.collection):  # it died before collection, and so cannot tell
        return lambda cell: False
    tests = {one.test for one in (place if newest.test else [newest]) if one.collection == newest.collection}

    def is_gone(cell: Cell) -> bool:
        # The same file, run with other arguments such as -k.
        was_deselected = cell.test and newest.test and cell.source_hash == newest.source_hash and cell.key != newest.key
        is_missing = len(tests) >= newest.collected and cell.test not in tests
        return is_missing and cell.time <= newest.time and not was_deselected

    return is_gone


def _without_superseded(cells: list[Cell]) -> Iterator[Cell]:
    """What never got as far as a lock has no environment to match on, so it gives way by what was asked for."""
    unlocked = {cell.target for cell in cells if not cell.environment}
    answers: dict[Hashable, set[tuple[datetime, date]]] = defaultdict(set)
    left_gpu_idle = set()
    for cell in cells:
        if cell.environment and cell.verdict not in NO_EVIDENCE:
            if cell.target in unlocked:
                answers[cell.target, cell.idle_gpu or cell.device, _question(cell)].add((cell.time, cell.as_of))
            if cell.idle_gpu:
                left_gpu_idle |= {(cell.target, cell.idle_gpu, cell.environment, test) for test in (cell.test, None)}
    for cell in cells:
        if not cell.environment:
            if not _gives_way(cell, answers[cell.target, cell.device, _question(cell)]):
                yield cell
        elif (
            cell.verdict not in NO_EVIDENCE
            or (cell.target, cell.device, cell.environment, cell.test) not in left_gpu_idle
        ):
            yield cell


def _asked(cell: Cell) -> tuple[tuple[str, str], ...]:
    return tuple(sorted(cell.combination.items()))


def _question(cell: Cell) -> Hashable:
    return _asked(cell), cell.added, cell.forced


def _gives_way(cell: Cell, answers: set[tuple[datetime, date]]) -> bool:
    if cell.verdict in NO_EVIDENCE:
        return bool(answers)
    was_as_of_now = cell.as_of == cell.time.date()
    return any(time > cell.time and (was_as_of_now or as_of == cell.as_of) for time, as_of in answers)
