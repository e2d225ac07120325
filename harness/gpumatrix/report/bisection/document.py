"""The answer as one JSON object; docs/bisect.md describes its keys."""

from gpumatrix.bisect.cause import Cause
from gpumatrix.bisect.commits import Trail
from gpumatrix.bisect.flow import Answer, Story
from gpumatrix.bisect.search import filled, known
from gpumatrix.model.cell import Cell
from gpumatrix.model.job import Pin
from gpumatrix.report.json import cell_object, cells_object


def document_of(answer: Answer) -> dict[str, object]:
    releases = answer.question.releases
    return {
        "package": answer.question.package,
        "transitions": [one for story in answer.stories for one in _transitions(releases, story)],
        "constraint": answer.constraint,
        "releases": [one for story in answer.stories for one in _releases(releases, story)],
        "remarks": [story.to_head.remark for story in answer.stories if story.to_head and story.to_head.remark],
        **cells_object(answer.cells),
    }


def _transitions(releases: tuple[Pin, ...], story: Story) -> list[dict[str, object]]:
    track = story.track
    found = [
        {
            **_between(story, releases[change.before], track.cells[change.before], track.cells[change.after]),
            "after": releases[change.after].value,
            "after_released": releases[change.after].released,
            "unknown_between": [pin.value for pin in releases[change.before + 1 : change.after]],
            "cause": _cause(change.cause),
            **_commits(change.trail),
        }
        for change in story.changes
    ]
    if story.to_head and story.to_head.steps:
        last, step = known(track.seen)[-1], story.to_head.steps[-1]
        ends = _between(story, releases[last], track.cells[last], step.cell)
        unreleased: dict[str, object] = {
            "after": "HEAD",
            "after_released": None,
            "unknown_between": [],
            "cause": _cause(step.cause),
        }
        found.append({**ends, **unreleased, **_commits(story.to_head)})
    return found


def _between(story: Story, before: Pin, old: Cell, new: Cell) -> dict[str, object]:
    return {
        "case": story.track.case,
        "before": before.value,
        "before_released": before.released,
        "from": old.verdict,
        "to": new.verdict,
        "error": new.error,
        "before_error": old.error,
    }


def _cause(cause: Cause | None) -> dict[str, object] | None:
    if cause is None:
        return None
    evidence = cause.evidence and cell_object(cause.evidence)
    return {"finding": cause.finding, "culprits": cause.culprits, "moved": cause.moved, "evidence": evidence}


def _commits(trail: Trail | None) -> dict[str, object]:
    if trail is None:
        return {}
    steps = [
        {
            "before": step.before.id,
            "after": step.after.id,
            "exact": step.is_exact,
            "subject": step.after.subject,
            "date": step.after.date,
            "to": step.cell.verdict,
            "error": step.cell.error,
            "cause": _cause(step.cause),
        }
        for step in trail.steps
    ]
    guilty = trail.steps[-1].after.id if trail.steps and trail.steps[-1].is_exact else None
    return {"commit": guilty, "commits": steps, "remark": trail.remark}


def _releases(releases: tuple[Pin, ...], story: Story) -> list[dict[str, object]]:
    seen = story.track.seen
    return [
        {
            "case": story.track.case,
            "version": pin.value,
            "released": pin.released,
            "evidence": "unknown" if outcome is None else "run" if at in seen else "inferred",
            "verdict": outcome and outcome.verdict,
        }
        for at, (pin, outcome) in enumerate(zip(releases, filled(len(releases), seen), strict=True))
    ]
