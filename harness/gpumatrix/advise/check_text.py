"""The answer of `check`, as plain text."""

from collections.abc import Iterator

from gpumatrix.advise.check import Checked
from gpumatrix.advise.knowledge import Match
from gpumatrix.advise.text import brief, command, field, legend, reach, remedy, wrapped
from gpumatrix.advise.wording import versions_text
from gpumatrix.model.words import UNEXPECTED


def checked_text(checked: Checked, *, strict: bool) -> str:
    versions = versions_text(checked.packages | checked.settings)
    lines = [f"Checked {checked.source}", wrapped(versions or "It pins no package of the PyTorch stack.", "  ")]
    lines += _section("Looked at:", _observed(checked))
    breaking = [match for match in checked.matches if match.breaks_stack]
    others = [match for match in checked.matches if not match.breaks_stack]
    for match in breaking:
        lines += ["", f"BROKEN: {match.case} ({_basis(match)})", *field("Cause", match.cause or match.summary)]
        lines += [
            *field("Error", brief(match.error or "")),
            *remedy(match),
            *reach(match),
            *field("Report", match.report),
        ]
    lines += _section("Bugs that need a particular feature:", (line for match in others for line in _feature(match)))
    lines += _section(
        "Failed here in a way that no case knows:", _unexpected(checked, {one.case for one in checked.matches})
    )
    healthy = [f"{name} ({evidence})" for name, evidence in checked.healthy.items()]
    lines += _section("Health checks that passed with these very versions:", (wrapped(one, "  ") for one in healthy))
    lines += _section("Unknown, which is not the same as fine:", _unknown(checked))
    return "\n".join([*lines, *legend(lines), "", wrapped(_verdict(checked, len(others), strict))])


def _section(title: str, content: Iterator[str]) -> list[str]:
    lines = list(content)
    return ["", title, *lines] if lines else []


def _observed(checked: Checked) -> Iterator[str]:
    fine = [one.subject for one in checked.observed if one.text == "loads"]
    yield from field("Loads", ", ".join(fine))
    for one in checked.observed:
        if one.text != "loads":
            yield from field("BROKEN" if one.is_broken else "Note", f"{one.subject}: {one.text}")
        if one.command:
            yield command("", f"{one.command}  # declared to fit; not measured")


def _basis(match: Match) -> str:
    if match.seen_here:
        return "seen in this environment"
    evidence = match.details.evidence or ""
    return evidence if match.details.standing == "measured" else f"inferred from other versions, {evidence}"


def _feature(match: Match) -> Iterator[str]:
    yield wrapped(f"{match.case} ({_basis(match)})", "  ")
    yield wrapped(match.summary, "    ")
    if match.advice.startswith("pip "):
        yield f"    {match.advice}"
    else:
        yield wrapped(match.details.workaround or match.details.no_way_out or match.advice, "    ")


def _unexpected(checked: Checked, known: set[str]) -> Iterator[str]:
    for cell in checked.cells:
        if cell.verdict in UNEXPECTED and cell.target not in known:
            yield wrapped(f"{cell.case} ({cell.verdict}): {brief(cell.error or '')}", "  ")


def _unknown(checked: Checked) -> Iterator[str]:
    for reason in dict.fromkeys(checked.unknown.values()):
        names = (name for name, its in checked.unknown.items() if its == reason)
        yield from field(
            reason.capitalize(), ", ".join(f"{name} {checked.packages.get(name, '')}".strip() for name in names)
        )
    yield from field("May apply", ", ".join(checked.possible))
    if not checked.healthy:
        yield from field("Health", "no check is known to pass with these very versions")


def _verdict(checked: Checked, features: int, strict: bool) -> str:
    if checked.is_broken:
        return "The stack is broken."
    if features:
        gate = "" if strict else "; --strict fails on them"
        return f"Nothing is known to break the stack itself. Known bugs of particular features: {features}{gate}."
    return "No known failure applies."
