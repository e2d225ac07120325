"""The answer in plain words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gpumatrix.bisect.cause import Cause, Finding
from gpumatrix.bisect.commits import Step, Trail
from gpumatrix.bisect.flow import Answer, Change, Story
from gpumatrix.bisect.outcomes import generalised
from gpumatrix.bisect.question import Question
from gpumatrix.bisect.search import Strategy, filled, known, spans
from gpumatrix.bisect.sweep import Track
from gpumatrix.model.cell import Cell
from gpumatrix.model.job import Pin, Source
from gpumatrix.model.words import RAN, Verdict
from gpumatrix.report.bisection.blocks import Block, Heading, Paragraph, Pasted, Quoted, Table
from gpumatrix.report.wording import brief, counted

CASES_NAMED = 5


def blocks_of(answer: Answer, shell_command: str | None) -> Iterator[Block]:
    question = answer.question
    alike: dict[tuple[Block, ...], list[str]] = defaultdict(list)
    for story in answer.stories:
        alike[tuple(_story(question, story))].append(story.track.case)
    for told, cases in alike.items():
        more = f" and {len(cases) - CASES_NAMED} more" if len(cases) > CASES_NAMED else ""
        yield Heading(f"{', '.join(cases[:CASES_NAMED])}{more} over {question.package} {_from_to(question.releases)}")
        yield from told
    if answer.constraint:
        yield Pasted("To avoid the failing releases of this range:", answer.constraint)
    yield from _conditions(answer)
    if shell_command:
        yield Pasted("To debug the failure:", shell_command)


def why_unknown(cell: Cell | None) -> str:
    if cell is None:
        return "the test is not collected there"
    is_other = cell.verdict in RAN and cell.verdict is not Verdict.FLAKY
    return f"{'does not match --signature' if is_other else cell.verdict}: {brief(cell.error or '')}"


def _story(question: Question, story: Story) -> Iterator[Block]:
    track, releases = story.track, question.releases
    rows = [(_from_to([releases[at] for at in span]), _verdict(track.cells[span.start])) for span in spans(track.seen)]
    if rows:
        yield Table((question.package, "outcome"), tuple(rows))
    first = track.cells[known(track.seen)[0]] if rows else None
    if first and first.error:
        yield Paragraph(f"The oldest release with an outcome, {_dated(releases[known(track.seen)[0]])}, fails:")
        yield Quoted(brief(first.error))
    for change in story.changes:
        yield from _change(question, track, change)
    if not story.changes and not (story.to_head and story.to_head.steps):
        yield Paragraph(_no_change(question, first))
    if story.to_head:
        yield from _trail(
            question.package, story.to_head, f"After {releases[known(track.seen)[-1]].value}, in the clone: "
        )
    yield from _evidence(question, track)


def _change(question: Question, track: Track, change: Change) -> Iterator[Block]:
    old, new = track.cells[change.before], track.cells[change.after]
    before, after = (_dated(question.releases[at]) for at in (change.before, change.after))
    what = "Broke" if old.verdict is Verdict.PASS else "Fixed" if new.verdict is Verdict.PASS else "The error changed"
    if hidden := question.releases[change.before + 1 : change.after]:
        text = f"{what} after {before}, by {after} at the latest; {_from_to(hidden)} told nothing"
    else:
        text = f"{what} in {after}; the release before it is {before}"
    yield Paragraph(text + (":" if new.error else "."))
    if new.error:
        yield Quoted(brief(new.error))
    if old.device != new.device:
        yield Paragraph(f"The device differs too, {old.device} and then {new.device}; --device cpu rules that out.")
    if change.cause:
        yield Paragraph(_cause(question.package, change.cause))
    if change.trail:
        yield from _trail(question.package, change.trail, "")


def _cause(package: str, cause: Cause) -> str:
    moves = {name: f"{name} {old or 'absent'} to {new or 'absent'}" for name, (old, new) in cause.moved.items()}
    forced = f"This step also moves {', '.join(moves.values())}."
    if cause.finding is Finding.UNDECIDED or cause.evidence is None:
        return f"{forced} Neither side runs the same with the other's versions, so that may be the cause instead."
    tried = cause.culprits or [name for name in cause.moved if name in cause.evidence.combination]
    versions = ", ".join(f"{name} {cause.evidence.combination[name]}" for name in tried)
    does = "passes" if cause.evidence.verdict is Verdict.PASS else "fails that way"
    shown = f"{package} {cause.evidence.combination[package]}"
    if cause.finding is Finding.PACKAGE:
        return f"{forced} That is not the cause: {shown} still {does} with {versions}."
    return f"{forced} The cause is {' with '.join(tried)}, not {package} alone: {shown} {does} with {versions}."


def _trail(package: str, trail: Trail, lead: str) -> Iterator[Block]:
    for step in trail.steps:
        yield Paragraph(lead + _step(step))
        if step.cell.error and (lead or len(trail.steps) > 1):
            yield Quoted(brief(step.cell.error))
        if step.cause:
            yield Paragraph(_cause(package, step.cause))
    if trail.remark:
        yield Paragraph(trail.remark)


def _step(step: Step) -> str:
    does = "passes" if step.cell.verdict is Verdict.PASS else "fails"
    commit = f'{step.after.id[:10]} ({step.after.date}), "{brief(step.after.subject)}"'
    if step.is_exact:
        return f"It {does} from commit {commit}."
    if step.hidden:
        between = f"{counted(step.hidden, 'commit')} between them told nothing"
        return f"It {does} from some commit after {step.before.id[:10]}, by {commit} at the latest; {between}."
    return f"It already {does} at {commit}, where the branches part: see what only {step.before.id[:10]} has."


def _no_change(question: Question, first: Cell | None) -> str:
    if first is None:
        return "No probe gave an outcome."
    wider = {Strategy.QUICK: " --quick ran nothing between the ends; drop it to look there.", Strategy.MINORS: ""}
    if first.verdict is not Verdict.PASS:
        advice = "Widen the range, or look at the other packages and the script itself."
        return f"Every probe with an outcome fails in this same way. {advice}{wider.get(question.strategy, '')}"
    exits = "passes" if first.test else "exits 0"
    advice = "If the bug is a wrong result, add an assertion that fails on it."
    return f"Every probe with an outcome {exits}. {advice}{wider.get(question.strategy, '')}"


def _evidence(question: Question, track: Track) -> Iterator[Block]:
    versions = [pin.value for pin in question.releases]
    outcomes = filled(len(versions), track.seen)
    untried = [at for at in range(len(versions)) if at not in track.seen]
    groups = {
        "run": known(track.seen),
        "inferred": [at for at in untried if outcomes[at]],
        "not run": [at for at in untried if not outcomes[at]],
    }
    rows = [(name, ", ".join(versions[at] for at in its)) for name, its in groups.items() if its]
    unknown: dict[str, list[int]] = defaultdict(list)
    for at in sorted(at for at, outcome in track.seen.items() if outcome is None):
        unknown[generalised(why_unknown(track.cells.get(at)))].append(at)
    for its in unknown.values():
        rows.append(("unknown", f"{', '.join(versions[at] for at in its)} ({why_unknown(track.cells.get(its[0]))})"))
    if question.yanked_left_out:
        rows.append(("yanked", f"{', '.join(question.yanked_left_out)} (left out; --yanked takes them in)"))
    yield Table(("evidence", "releases"), tuple(rows))


def _conditions(answer: Answer) -> Iterator[Block]:
    ran = [cell for cell in answer.cells if cell.verdict in RAN]
    if not ran:
        return
    fixed = {name: pin for name, pin in answer.question.fixed.items() if name != "python"}
    shown = {
        name: pin.value if pin.source is Source.ABSENT else ran[-1].combination[name] for name, pin in fixed.items()
    }
    pythons = " or ".join(sorted({cell.python for cell in ran if cell.python}))
    held = "".join(f"{name} {value}, " for name, value in shown.items())
    devices = " and ".join(sorted({cell.device for cell in ran}))
    text = f"On {devices}, with {held}Python {pythons} and other packages as of {ran[-1].as_of}."
    stand_ins = sorted({one for cell in ran for one in cell.stand_ins})
    yield Paragraph(text + (f" Stand-ins were used: {'; '.join(stand_ins)}." if stand_ins else ""))


def _verdict(cell: Cell) -> str:
    error = (cell.error or "").partition(":")[0]
    return f"{cell.verdict} ({error})" if error.isidentifier() else cell.verdict


def _dated(release: Pin) -> str:
    return f"{release.value} ({release.released})" if release.released else release.value


def _from_to(releases: Sequence[Pin]) -> str:
    return releases[0].value if len(releases) == 1 else f"{releases[0].value} to {releases[-1].value}"
