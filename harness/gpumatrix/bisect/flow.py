"""The steps of a bisection, in order."""

from msgspec import Struct

from gpumatrix.bisect.cause import Cause, cause_of
from gpumatrix.bisect.clone import Clone
from gpumatrix.bisect.commits import Trail, trail_of
from gpumatrix.bisect.constraint import specifier, to_avoid
from gpumatrix.bisect.probes import Probe, Prober
from gpumatrix.bisect.question import Question
from gpumatrix.bisect.search import changes, known, stretches
from gpumatrix.bisect.sweep import Track, every_track, sweep
from gpumatrix.model.cell import Cell
from gpumatrix.model.job import Pin
from gpumatrix.model.words import RAN, Verdict
from gpumatrix.run.flow import Setup
from gpumatrix.run.listener import Listener


class Change(Struct, frozen=True):
    before: int  # positions among the releases; any between them are unknown
    after: int
    cause: Cause | None
    trail: Trail | None


class Story(Struct, frozen=True):
    track: Track
    changes: tuple[Change, ...]
    to_head: Trail | None  # from the last known release


class Answer(Struct, frozen=True):
    question: Question
    stories: tuple[Story, ...]
    constraint: str | None
    rebuild: tuple[str, ...]  # the pins that give the first failing probe its environment again
    cells: tuple[Cell, ...]  # of the releases

    @property
    def is_complete(self) -> bool:
        learnt = any(known(story.track.seen) for story in self.stories)
        steps = [step.cell for story in self.stories if story.to_head for step in story.to_head.steps]
        return learnt and all(cell.verdict is not Verdict.ABORTED for cell in (*self.cells, *steps))


def bisect(question: Question, clone: Clone | None, setup: Setup, listener: Listener) -> Answer:
    prober = Prober(question, setup, listener)
    releases = question.releases
    versions = [pin.value for pin in releases]
    if _warm_up(prober, prober.hold_other_versions()):
        sweep(prober, releases, stretches(versions, question.strategy), lambda: every_track(prober))
    tracks = every_track(prober)
    stories = tuple(_story(prober, clone, track) for track in tracks)
    bounds = specifier(versions, to_avoid(len(versions), (track.seen for track in tracks)))
    cells = (cell for pin in releases for target in question.targets for cell in prober.cells(Probe(target, pin)))
    return Answer(question, stories, bounds and question.package + bounds, _rebuild(prober, tracks), tuple(cells))


def _warm_up(prober: Prober, newest: Pin) -> bool:
    """One release at a time until one gets past its imports and so has downloaded its models.

    False if the trouble is one that every probe would meet: a missing dependency, a token, the network.
    """
    verdicts: set[Verdict] = set()
    for pin in (newest, prober.question.releases[0]):
        probes = [Probe(target, pin) for target in prober.question.targets]
        prober.run(probes)
        verdicts |= {cell.verdict for probe in probes for cell in prober.cells(probe)}
        if verdicts & (RAN - {Verdict.UNIMPORTABLE}):
            break
    return bool(verdicts & RAN) or Verdict.ABORTED not in verdicts


def _story(prober: Prober, clone: Clone | None, track: Track) -> Story:
    releases = prober.question.releases
    found = tuple(
        Change(
            before,
            after,
            cause_of(prober, Probe(track.target, releases[before]), Probe(track.target, releases[after]), track.test),
            trail_of(prober, clone, track, before, after) if clone else None,
        )
        for before, after in changes(track.seen)
    )
    # Past a range that has its answer lie releases that nobody asked about.
    if clone and known(track.seen) and (prober.question.reaches_latest or not found):
        return Story(track, found, trail_of(prober, clone, track, known(track.seen)[-1], None))
    return Story(track, found, None)


def _rebuild(prober: Prober, tracks: list[Track]) -> tuple[str, ...]:
    for track in sorted(tracks, key=lambda one: not changes(one.seen)):
        sides = [at for pair in changes(track.seen) for at in pair] or known(track.seen)
        for at in sides:
            if track.cells[at].verdict is not Verdict.PASS:
                pin, held = prober.question.releases[at], track.cells[at].packages
                unheld, _ = prober.resolved([Probe(track.target, pin)])
                differing = [name for name, number in unheld.items() if held.get(name, number) != number]
                return pin.requirement, *(f"{name}=={held[name]}" for name in differing if name != pin.name)
    return ()
