"""Where other packages were forced to move across a change: is it theirs, or the searched package's?"""

from collections.abc import Collection, Iterable
from enum import StrEnum

from msgspec import Struct

from gpumatrix.bisect.outcomes import Outcome
from gpumatrix.bisect.probes import Probe, Prober
from gpumatrix.model.cell import Cell
from gpumatrix.model.job import Pin

TRIED_ALONE = 8
_PARTS_OF_TORCH = ("nvidia-", "cuda-")


class Finding(StrEnum):
    PACKAGE = "package"  # the change stays when the others are held
    OTHERS = "others"
    UNDECIDED = "undecided"


class Cause(Struct, frozen=True):
    moved: dict[str, tuple[str | None, str | None]]  # None where it is not installed
    finding: Finding
    culprits: tuple[str, ...] = ()
    evidence: Cell | None = None  # the swap that decided it


class _Side(Struct, frozen=True):
    probe: Probe
    own: Outcome | None
    far: Outcome | None
    far_versions: dict[str, str]


def cause_of(prober: Prober, before: Probe, after: Probe, test: str | None) -> Cause | None:
    """None if nothing else moved."""
    old, new = (_versions(prober.cell(probe, test)) for probe in (before, after))
    moved = {name: (old.get(name), new.get(name)) for name in sorted(old | new) if old.get(name) != new.get(name)}
    moved = {
        name: pair
        for name, pair in moved.items()
        if name != before.pin.name and not ("torch" in moved and name.startswith(_PARTS_OF_TORCH))
    }
    if not moved:
        return None
    was, became = prober.outcome(before, test), prober.outcome(after, test)
    sides = [
        _Side(probe, own, far, {name: versions[name] for name in moved if name in versions})
        for probe, own, far, versions in ((after, became, was, old), (before, was, became, new))
    ]
    return _Trials(prober, test, moved).decide([side for side in sides if side.far_versions])


class _Trials:
    """Each runs one side of the change with versions from the far side."""

    def __init__(self, prober: Prober, test: str | None, moved: dict[str, tuple[str | None, str | None]]) -> None:
        self._prober, self._test, self._moved = prober, test, moved

    def decide(self, sides: list[_Side]) -> Cause:
        stayed = None
        for side in sides:
            if flipped := self._flips(side, side.far_versions):
                return self._one_that_flips([side]) or flipped
            probe = _swapped(side, side.far_versions)
            if self._prober.outcome(probe, self._test) == side.own:
                stayed = self._prober.cell(probe, self._test)
                if len(side.far_versions) == len(self._moved):  # else one was not installed there: try the other way
                    break
        if stayed:
            return Cause(self._moved, Finding.PACKAGE, evidence=stayed)
        return self._one_that_flips(sides) or Cause(self._moved, Finding.UNDECIDED)

    def _one_that_flips(self, sides: Iterable[_Side]) -> Cause | None:
        trials = (self._flips(side, [name]) for side in sides for name in list(side.far_versions)[:TRIED_ALONE])
        return next(filter(None, trials), None)

    def _flips(self, side: _Side, names: Collection[str]) -> Cause | None:
        probe = _swapped(side, names)
        self._prober.run([probe])
        if self._prober.outcome(probe, self._test) == side.far:
            self._prober.confirm([probe])
        if self._prober.outcome(probe, self._test) != side.far:
            return None
        return Cause(self._moved, Finding.OTHERS, tuple(names), self._prober.cell(probe, self._test))


def _swapped(side: _Side, names: Iterable[str]) -> Probe:
    pins = tuple(Pin(name, side.far_versions[name], forced=name != "python") for name in names)
    return Probe(side.probe.target, side.probe.pin, pins)


def _versions(cell: Cell | None) -> dict[str, str]:
    if cell is None or cell.python is None:
        return {}
    return cell.packages | {"python": cell.python.rpartition(".")[0]}
