"""Answers as plain text. Prose is wrapped; a command never is, so that it can be pasted."""

import re
import shutil
import textwrap
from collections.abc import Iterator

from gpumatrix.advise.explain import Explanation
from gpumatrix.advise.knowledge import Match
from gpumatrix.advise.standing import Standing
from gpumatrix.advise.wording import DECLARED, UNSURE, UNSURE_MEANS, versions_text
from gpumatrix.model.words import Kind

ERROR_SHOWN = 200
RANGES_SHOWN = 4
GUESSES_SHOWN = 2
_LABEL = 12
_STANDINGS = {
    Standing.MEASURED: "It was reproduced with these versions.",
    Standing.INFERRED: "They lie in the affected range; this very combination was not run.",
    Standing.POSSIBLE: "They may be affected: they were not run, or some are missing.",
    Standing.UNCOVERED: "The reproducer does not run on them, so they were not measured.",
}


def wrapped(text: str, first: str = "") -> str:
    width = min(shutil.get_terminal_size().columns, 100)
    printable = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)  # a paste may hold terminal codes
    indent = " " * len(first)
    return textwrap.fill(
        printable, width, initial_indent=first, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def field(label: str, text: str | None) -> Iterator[str]:
    if text:
        yield wrapped(text, f"  {label:<{_LABEL}}")


def command(label: str, text: str) -> str:
    return f"  {label:<{_LABEL}}{text}"


def brief(error: str) -> str:
    line = " ".join(error.partition("\n")[0].split())
    return line if len(line) <= ERROR_SHOWN else line[: ERROR_SHOWN - 1] + "…"


def remedy(match: Match) -> Iterator[str]:
    """What to do, the better way first."""
    details, way_out = match.details, match.details.way_out
    workaround = list(field("Workaround", details.workaround))
    if details.declared:
        yield command("Reinstall", f"{details.declared}  # {DECLARED}")
    if way_out is None:
        yield from workaround
        yield from field("Releases", details.no_way_out)
        return
    steps = [command("Fix" if way_out.is_fix else "Avoid", f"{way_out.command}  # {way_out.evidence}")]
    steps += field("Passed with", versions_text(way_out.measured_with))
    steps += field("Stand-in", "; ".join(way_out.stand_ins))
    if way_out.companions:
        steps += field("Moves along", f"{versions_text(way_out.companions)}: as declared, not measured")
    for note in way_out.notes:
        steps += field("Note", note)
    yield from [*workaround, *steps] if match.kind is Kind.USAGE and not way_out.is_fix else [*steps, *workaround]


def reach(match: Match) -> Iterator[str]:
    affected = match.details.affected
    more = [f"and {len(affected) - RANGES_SHOWN} more"] * (len(affected) > RANGES_SHOWN)
    yield from field("Affected", "; ".join([*affected[:RANGES_SHOWN], *more, *filter(None, [match.details.fixed])]))


def legend(lines: list[str]) -> list[str]:
    return ["", f"{UNSURE_MEANS}."] if any(re.search(rf"\d{re.escape(UNSURE)}", line) for line in lines) else []


def explanation_text(answer: Explanation) -> str:
    versions = versions_text(answer.packages | answer.settings)
    lines = [wrapped(versions or "none in the paste; add the output of `pip freeze` for exact advice", "Versions: ")]
    for number, match in enumerate(answer.matches, 1):
        lines += ["", f"{number}. {match.case} ({match.category}, {match.kind})", *_cause(match)]
    for check in dict.fromkeys(match.check for match in answer.matches if match.check):
        lines += [
            "",
            wrapped("One error has several causes. To see which reproduces in your environment:"),
            f"  {check}",
        ]
    lines += [] if answer.matches else ["", *_no_match(answer)]
    return "\n".join([*lines, *legend(lines)])


def _cause(match: Match) -> Iterator[str]:
    yield from field("Error", brief(match.error or ""))
    yield from field("Cause", match.cause or match.summary)
    yield from remedy(match)
    yield from reach(match)
    yield from field("Versions", _STANDINGS.get(match.details.standing))
    yield from field("Report", match.report)


def _no_match(answer: Explanation) -> Iterator[str]:
    yield "No known cause matches." if answer.errors else "No known cause matches, and no exception was found."
    for error in answer.errors[-1:]:
        yield from field("Error", brief(error))
    if unsure := answer.needs_traceback:
        cases = ", ".join(match.case for match in unsure)
        yield ""
        yield wrapped(f"Other code raises these words too. With the whole traceback they may turn out to be: {cases}.")
    for match in unsure if len(unsure) <= GUESSES_SHOWN else ():
        yield from ["", f"If it is {match.case}:", *_cause(match)]
    yield ""
    yield "To find the release that brought the error:"
    yield f"  {answer.bisect}"
