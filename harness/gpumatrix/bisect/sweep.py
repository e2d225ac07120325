"""Takes the search through its rounds, over a row of releases or of commits."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from gpumatrix.bisect.outcomes import Outcome
from gpumatrix.bisect.probes import Probe, Prober
from gpumatrix.bisect.search import changes, known, wanted
from gpumatrix.model.cell import Cell
from gpumatrix.model.job import Pin
from gpumatrix.model.target import Target


class Track(Struct, frozen=True):
    """A script, or one test, along the row."""

    target: Target
    test: str | None
    seen: dict[int, Outcome | None]
    cells: dict[int, Cell]  # none where the test was not collected

    @property
    def case(self) -> str:
        return f"{self.target.name}::{self.test}" if self.test else self.target.name


def track_of(prober: Prober, row: Sequence[Pin], target: Target, test: str | None) -> Track:
    probes = {at: probe for at, pin in enumerate(row) if prober.has_run(probe := Probe(target, pin))}
    cells = {at: cell for at, probe in probes.items() if (cell := prober.cell(probe, test))}
    return Track(target, test, {at: prober.outcome(probe, test) for at, probe in probes.items()}, cells)


def every_track(prober: Prober) -> list[Track]:
    """Along the releases. A test that shows a workaround says nothing about a release."""
    row = prober.question.releases
    tracks = []
    for target in prober.question.targets:
        cells = [cell for pin in row for cell in prober.cells(Probe(target, pin))]
        tests = dict.fromkeys(cell.test for cell in cells if cell.test and not cell.workaround)
        tracks += [track_of(prober, row, target, test) for test in tests] or [track_of(prober, row, target, None)]
    return tracks


def sweep(
    prober: Prober,
    row: Sequence[Pin],
    parts: Sequence[range],
    current: Callable[[], list[Track]],
    patience: int | None = None,
) -> list[Track]:
    """Ends when no probe is wanted and both sides of every change are confirmed."""
    first_round = wanted(parts, {})
    while True:
        tracks = current()
        probes = []
        for track in tracks:
            # A test that always skips must not drag its neighbours through every release.
            is_mute = not known(track.seen) and any(known(one.seen) for one in tracks if one.target == track.target)
            positions = wanted(parts, track.seen, patience)
            probes += [Probe(track.target, row[at]) for at in sorted(positions & first_round if is_mute else positions)]
        if probes:
            prober.run(probes)
        elif not prober.confirm(Probe(t.target, row[at]) for t in tracks for pair in changes(t.seen) for at in pair):
            return tracks
