"""A change between two releases, or after the last -> the commit that made it."""

from msgspec import Struct

from gpumatrix.bisect.cause import Cause, cause_of
from gpumatrix.bisect.clone import Clone, Commit
from gpumatrix.bisect.probes import Probe, Prober
from gpumatrix.bisect.search import changes, known
from gpumatrix.bisect.sweep import Track, sweep, track_of
from gpumatrix.model.cell import Cell

PATIENCE = 10  # commits that tell nothing, in one place; a broken build can last for hundreds


class Step(Struct, frozen=True):
    """A change of outcome between two commits."""

    before: Commit
    after: Commit
    hidden: int  # commits between the two, all unknown or not run
    cell: Cell  # of `after`
    cause: Cause | None

    @property
    def is_exact(self) -> bool:
        return self.before.id in self.after.parents and not self.hidden


class Trail(Struct, frozen=True):
    steps: tuple[Step, ...] = ()  # the last one brings the outcome that was looked for
    remark: str | None = None  # why there are none


def trail_of(prober: Prober, clone: Clone, track: Track, before: int, after: int | None) -> Trail:
    """Between two positions of `track`; with no `after`, to HEAD."""
    releases = prober.question.releases
    ends = {at: clone.head if at is None else clone.tagged(releases[at]) for at in (before, after)}
    start, end = ends[before], ends[after]
    if start is None or end is None:
        missing = " or ".join(releases[at].value for at, commit in ends.items() if at is not None and not commit)
        return Trail(remark=f"The clone has no tag for {missing}; `git fetch --tags` may bring it.")
    if clone.holds(start, end):
        later = "HEAD" if after is None else f"The tag of {releases[after].value}"
        return Trail(remark=f"{later} has no commit that {releases[before].value} lacks.")
    line = clone.line(start, end.id)
    along, steps = _search(prober, clone, track, line)
    for at, position in ((before, 0), (after, len(line) - 1)):
        if at is None and along.seen[position] is None:
            return Trail(steps, f"HEAD tells nothing: {_said(along.cells.get(position))}")
        nearest = min(known(along.seen), key=lambda one: abs(one - position), default=position)
        if at is not None and along.seen[nearest] != track.seen[at]:
            found = _said(along.cells.get(position))
            return Trail(remark=f"Built from the clone, {releases[at].value} differs from its release: {found}")
    if after is None and along.seen[len(line) - 1] == track.seen[before]:
        return Trail(remark=f"HEAD ({end.id[:10]}) has the same outcome as {releases[before].value}.")
    return Trail(tuple(_inside_merges(prober, clone, track, step) for step in steps))


def _search(prober: Prober, clone: Clone, track: Track, line: list[Commit]) -> tuple[Track, tuple[Step, ...]]:
    row = [clone.pin(commit, prober.question.releases[0]) for commit in line]
    [along] = sweep(prober, row, [range(len(row))], lambda: [track_of(prober, row, track.target, track.test)], PATIENCE)
    steps = []
    for before, after in changes(along.seen):
        cause = cause_of(prober, Probe(track.target, row[before]), Probe(track.target, row[after]), track.test)
        steps.append(Step(line[before], line[after], after - before - 1, along.cells[after], cause))
    return along, tuple(steps)


def _inside_merges(prober: Prober, clone: Clone, track: Track, step: Step) -> Step:
    """A merge is guilty only if the branch that it brings is not."""
    others = [parent for parent in step.after.parents if parent != step.before.id]
    if not step.is_exact or len(others) != 1:
        return step
    _, steps = _search(prober, clone, track, [*clone.line(step.before, others[0]), step.after])
    inner = steps[-1] if steps else step
    return _inside_merges(prober, clone, track, inner) if inner.is_exact and inner.after != step.after else step


def _said(cell: Cell | None) -> str:
    return ", ".join(filter(None, [cell.verdict, cell.error])) if cell else "the test is not there"
