"""Runs probes through the main flow: each once, all with one date and one set of other versions."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.bisect.outcomes import Outcome, outcome_of
from gpumatrix.bisect.question import Question
from gpumatrix.model.cell import Cell
from gpumatrix.model.job import Job, Pin, Plan, Refusal, Source
from gpumatrix.model.target import Target
from gpumatrix.model.words import NO_EVIDENCE, RAN, UNEXPECTED, Isolation, Verdict
from gpumatrix.plan.builds import pinned_torch, place
from gpumatrix.plan.combine import Combiner, why_left_out
from gpumatrix.results.store import read_cells
from gpumatrix.run import flow
from gpumatrix.run.listener import Listener


class Probe(Struct, frozen=True):
    target: Target
    pin: Pin
    swapped: tuple[Pin, ...] = ()  # other packages, forced to the versions of the far side of a change


class Prober:
    def __init__(self, question: Question, setup: flow.Setup, listener: Listener) -> None:
        self.question = question
        self._setup, self._listener = setup, listener
        self._grid = replace(question.grid, as_of=question.grid.as_of or "now")
        self._combiner = Combiner(setup.catalog)
        self._held: tuple[tuple[str, str], ...] = ()
        self._cells: dict[Probe, dict[str | None, Cell]] = {}
        self._confirmed: set[Probe] = set()

    def hold_other_versions(self) -> Pin:
        """Takes them from the newest release that resolves, as its users get them. Returns that release."""
        for pin in reversed(self.question.releases):
            versions, refused = self.resolved([Probe(target, pin) for target in self.question.targets])
            if versions or any(cell.verdict is Verdict.ABORTED for cell in refused):
                self._held = tuple(sorted(item for item in versions.items() if item[0] != pin.name))
                return pin
        return self.question.releases[-1]

    def resolved(self, probes: Iterable[Probe]) -> tuple[dict[str, str], list[Cell]]:
        """The versions from the package index that `probes` get with nothing held, and those that do not resolve."""
        plan = Plan(tuple(self._job(probe, held=()) for probe in probes))
        prepared = flow.prepare(plan, self._setup, Listener())
        locked = [item for work in (*prepared.answered, *prepared.pending) for item in work.lock.packages.items()]
        return {name: one.version for name, one in locked if not (one.location or one.borrowed)}, prepared.refused

    def run(self, probes: Iterable[Probe]) -> None:
        self._cells |= self._measure([probe for probe in probes if probe not in self._cells], self._setup)

    def confirm(self, probes: Iterable[Probe]) -> bool:
        """Sees that each has come out the same twice, or else is unknown. False if that took no run."""
        new = [probe for probe in dict.fromkeys(probes) if probe not in self._confirmed]
        self._confirmed.update(new)
        doubtful = self._seen_once(new)
        afresh = replace(self._setup, force=True, isolation=Isolation.FRESH)
        for probe, again in self._measure(doubtful, afresh).items():
            first = self._cells[probe]
            self._cells[probe] = {test: _both(cell, _of_test(again, test)) for test, cell in first.items()}
        return bool(doubtful)

    def has_run(self, probe: Probe) -> bool:
        return probe in self._cells

    def cells(self, probe: Probe) -> list[Cell]:
        return list(self._cells.get(probe, {}).values())

    def cell(self, probe: Probe, test: str | None) -> Cell | None:
        return _of_test(self._cells[probe], test)

    def outcome(self, probe: Probe, test: str | None) -> Outcome | None:
        return outcome_of(self.cell(probe, test), self.question.signature)

    def _measure(self, probes: Iterable[Probe], setup: flow.Setup) -> dict[Probe, dict[str | None, Cell]]:
        # A cell names its release, so plain releases share a run; a commit or a swap is told by having its own.
        batches: dict[object, list[Probe]] = defaultdict(list)
        for probe in dict.fromkeys(probes):
            is_plain = probe.pin.source is Source.RELEASE and not probe.swapped
            batches[None if is_plain else (probe.pin, probe.swapped)].append(probe)
        found: dict[Probe, dict[str | None, Cell]] = {}
        for own, batch in batches.items():
            cells = defaultdict(list)
            for cell in flow.run(Plan(tuple(self._job(probe, self._held) for probe in batch)), setup, self._listener):
                cells[cell.target, own or cell.combination[self.question.package]].append(cell)
            found |= {one: {cell.test: cell for cell in cells[one.target.name, own or one.pin.value]} for one in batch}
        return found

    def _job(self, probe: Probe, held: tuple[tuple[str, str], ...]) -> Job:
        point = self.question.fixed | {pin.name: pin for pin in (probe.pin, *probe.swapped)}
        job = Job(probe.target, replace(self._combiner.combine(probe.target, point, self._grid), preferred=held))
        if reason := why_left_out(probe.target, point, self._grid):
            return replace(job, refusal=Refusal(Verdict.SKIPPED, reason))
        return place(job, pinned_torch(job), self._setup.devices)

    def _seen_once(self, probes: list[Probe]) -> list[Probe]:
        keys = {cell.key for probe in probes for cell in self.cells(probe)}
        records = defaultdict(list)
        for record in read_cells([self._setup.results]) if probes and not self._setup.force else ():
            if record.key in keys and record.verdict in RAN:
                records[record.key, record.test].append(record)
        return [
            probe
            for probe in probes
            if not all(_is_settled(cell, records[cell.key, cell.test]) for cell in self.cells(probe))
        ]


def _is_settled(cell: Cell, records: list[Cell]) -> bool:
    """An unexpected failure has had its second try already."""
    if (outcome := outcome_of(cell, None)) is None:
        return True
    latest = sorted((one for one in records if one.inputs == cell.inputs), key=lambda one: one.time)[-2:]
    agree = all(outcome_of(one, None) == outcome for one in latest)
    return agree and (cell.verdict in UNEXPECTED or (len(latest) == 2 and cell.isolation is Isolation.FRESH))


def _of_test(cells: dict[str | None, Cell], test: str | None) -> Cell | None:
    """A file that could not be installed or collected has one cell, which stands for each of its tests."""
    return cells.get(test) or cells.get(None)


def _both(first: Cell, second: Cell | None) -> Cell:
    if outcome_of(first, None) is None:
        return first
    if second and (second.verdict in NO_EVIDENCE or outcome_of(second, None) == outcome_of(first, None)):
        return replace(second, test=first.test)
    told = [" ".join(filter(None, [one.verdict, one.error])) if one else "not collected" for one in (first, second)]
    return replace(first, verdict=Verdict.FLAKY, error=f"first {told[0]}; then {told[1]}")
