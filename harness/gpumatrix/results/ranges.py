"""The releases that a case affects, the first fixed one, and whether the bug is still alive. Derived, never stored."""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import product

from msgspec import Struct

from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version, version_order
from gpumatrix.model.target import Target
from gpumatrix.model.words import CPU
from gpumatrix.results.blame import deciding_packages, moved_along
from gpumatrix.results.releases import Releases, finals
from gpumatrix.results.trials import Finding, Trial, having, trials

# Versions as their ranks among those that were run, one for each deciding package.
_Point = tuple[int, ...]
_Box = tuple[tuple[int, int], ...]


class Span(Struct, frozen=True):
    """One package's part of a range. The bug was seen on both `first` and `last`."""

    package: str
    first: str
    last: str
    passes_before: str | None  # the nearest releases on which every test passed, with the other packages in range
    passes_after: str | None
    first_is_exact: bool  # no release lies between it and `passes_before`, or none is older
    last_is_exact: bool  # no release lies between it and `passes_after`, or none is newer

    def holds(self, value: str) -> bool:
        return version_order(self.first) <= version_order(value) <= version_order(self.last)


class Range(Struct, frozen=True):
    """The bug shows where every span holds: it was seen at each corner, and nothing inside passed."""

    spans: tuple[Span, ...]

    def holds(self, versions: Mapping[str, str]) -> bool:
        return all(span.package in versions and span.holds(versions[span.package]) for span in self.spans)


class Latest(StrEnum):
    ALIVE = "alive"  # reproduced with every deciding package at its latest release
    PARTLY = "partly"  # reproduced on the package's latest release, beside an older release of another
    PASSES = "passes"
    UNKNOWN = "unknown"  # not run there, failed in another way, or no list of releases


class History(Struct, frozen=True):
    """What one device showed of one case."""

    device: str
    packages: tuple[str, ...]  # those that decide; `first_fixed` and `latest` are about the first
    ranges: tuple[Range, ...]  # oldest first; none if the bug was never seen
    first_fixed: str | None  # the first release seen to pass after the last one affected
    first_fixed_is_exact: bool  # False where releases just before it were not run
    moved_along: tuple[str, ...]  # unpinned packages that the date moved at that fix; they may deserve the credit
    latest: Latest
    latest_release: str | None
    trials: tuple[Trial, ...]


def histories(cells: Iterable[Cell], case: Target, releases: Releases) -> list[History]:
    """One for each device on which the case ran: those that saw the bug first, and among them GPUs first."""
    found = trials(cells, case)
    devices = sorted({trial.device for trial in found})
    each = [_history([trial for trial in found if trial.device == device], case, releases) for device in devices]
    return sorted(each, key=lambda one: (not one.ranges, one.device == CPU, -len(one.trials)))


def still_alive(cells: Sequence[Cell], cases: Iterable[Target], releases: Releases) -> list[tuple[Target, History]]:
    """The cases that reproduce on the latest releases, each with the history that shows it."""
    found = ((case, [one for one in histories(cells, case, releases) if one.latest is Latest.ALIVE]) for case in cases)
    return [(case, alive[0]) for case, alive in found if alive]


def _history(found: list[Trial], case: Target, releases: Releases) -> History:
    packages = deciding_packages(found, case)
    if not packages:
        return History(found[0].device, (), (), None, False, (), Latest.UNKNOWN, None, tuple(found))
    ranges = _ranges(found, packages, releases)
    spans = [one.spans[0] for one in ranges]
    last = max((span.last for span in spans), key=version_order, default=None)
    fixes = [span for span in spans if span.last == last and span.passes_after and version(span.passes_after)]
    fix = max(fixes, key=lambda span: version_order(span.passes_after or ""), default=None)
    newest = {name: known[-1] for name in packages if (known := finals(releases, name))}
    return History(
        device=found[0].device,
        packages=tuple(packages),
        ranges=tuple(ranges),
        first_fixed=fix.passes_after if fix else None,
        first_fixed_is_exact=bool(fix and fix.last_is_exact),
        moved_along=_moved_at(fix, found) if fix else (),
        latest=_latest(found, packages[0], newest),
        latest_release=newest.get(packages[0]),
        trials=tuple(found),
    )


def _ranges(found: list[Trial], packages: list[str], releases: Releases) -> list[Range]:
    values = [sorted({trial.versions[name] for trial in found}, key=version_order) for name in packages]

    def points(finding: Finding) -> set[_Point]:
        return {
            tuple(run.index(trial.versions[name]) for name, run in zip(packages, values, strict=True))
            for trial in having(found, finding)
        }

    affected = points(Finding.AFFECTED)
    clear = points(Finding.CLEAR) - affected
    return [
        Range(tuple(_span(name, values[at], box, at, clear, releases) for at, name in enumerate(packages)))
        for box in sorted(_boxes(affected, clear))
    ]


def _boxes(affected: set[_Point], clear: set[_Point]) -> list[_Box]:
    """Grown greedily, along the first package first. Needing every corner keeps a box off pairs that nobody tried."""
    ordered = sorted(affected, key=lambda point: point[::-1])
    boxes: list[_Box] = []
    for start in ordered:
        if any(_inside(start, box) for box in boxes):
            continue
        box = tuple((rank, rank) for rank in start)
        for point in ordered:
            wider = tuple((min(low, rank), max(high, rank)) for (low, high), rank in zip(box, point, strict=True))
            if wider != box and affected >= set(product(*wider)) and not any(_inside(one, wider) for one in clear):
                box = wider
        boxes.append(box)
    return boxes


def _inside(point: _Point, box: _Box) -> bool:
    return all(low <= rank <= high for rank, (low, high) in zip(point, box, strict=True))


def _span(package: str, run: list[str], box: _Box, at: int, clear: set[_Point], releases: Releases) -> Span:
    low, high = box[at]
    beside = [point[at] for point in clear if _inside(point, (*box[:at], (0, len(run)), *box[at + 1 :]))]
    before = max((rank for rank in beside if rank < low), default=None)
    after = min((rank for rank in beside if rank > high), default=None)
    passes_before, passes_after = (None if rank is None else run[rank] for rank in (before, after))
    known = finals(releases, package)
    return Span(
        package,
        run[low],
        run[high],
        passes_before,
        passes_after,
        first_is_exact=_are_adjacent(passes_before, run[low], known),
        last_is_exact=_are_adjacent(run[high], passes_after, known),
    )


def _are_adjacent(older: str | None, newer: str | None, known: list[str]) -> bool:
    """None stands for the beginning or the end of time."""
    return bool(known) and not any(
        (older is None or version_order(older) < version_order(release))
        and (newer is None or version_order(release) < version_order(newer))
        for release in known
    )


def _moved_at(fix: Span, found: list[Trial]) -> tuple[str, ...]:
    bad = [trial for trial in having(found, Finding.AFFECTED) if trial.versions[fix.package] == fix.last]
    good = [trial for trial in having(found, Finding.CLEAR) if trial.versions[fix.package] == fix.passes_after]
    fewest = min((moved_along(*pair) - {fix.package} for pair in product(bad, good)), key=len)
    return tuple(sorted(fewest))


def _latest(found: list[Trial], package: str, newest: dict[str, str]) -> Latest:
    def is_newest(trial: Trial, name: str) -> bool:
        value = version(trial.versions[name])
        return value is not None and version_order(value.public) >= version_order(newest[name])

    there = [trial for trial in found if package in newest and is_newest(trial, package)]
    if affected := having(there, Finding.AFFECTED):
        return Latest.ALIVE if any(all(is_newest(one, name) for name in newest) for one in affected) else Latest.PARTLY
    return Latest.PASSES if having(there, Finding.CLEAR) else Latest.UNKNOWN
