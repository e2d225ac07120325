"""Ranges and evidence in words, for the page and both commands."""

from collections.abc import Iterable, Mapping

from gpumatrix.model.words import CPU
from gpumatrix.results.ranges import History, Latest, Range, Span

DECLARED = "the build that its makers declare for this torch; not measured"
UNSURE = "?"
UNSURE_MEANS = f"{UNSURE} marks a bound next to releases that were not run"


def span_text(span: Span) -> str:
    first, last = span.first + UNSURE * (not span.first_is_exact), span.last + UNSURE * (not span.last_is_exact)
    if span.first == span.last:
        return f"{span.package} {max(first, last, key=len)}"
    return f"{span.package} {first} to {last}"


def range_text(one: Range) -> str:
    """`transformers 4.35.2? to 4.47.1 with torch 2.4.1`"""
    return " with ".join(map(span_text, one.spans))


def fixed_text(history: History, fixed_in: str | None) -> str | None:
    """`first fixed in peft 0.9.0; the latest, 0.22.0, passes`"""
    if not history.ranges:
        return None
    package, latest = history.packages[0], history.latest_release
    parts = []
    if history.first_fixed:
        verb = "first fixed in" if fixed_in else "passes again from"
        earlier = "" if history.first_fixed_is_exact else " or a release before it that was not run"
        moved = f" ({', '.join(history.moved_along)} moved with it)" if history.moved_along else ""
        parts.append(f"{verb} {package} {history.first_fixed}{earlier}{moved}")
    if latest:
        outcome = {
            Latest.ALIVE: "still fails",
            Latest.PARTLY: f"still fails beside an older {' or '.join(history.packages[1:])}",
            Latest.PASSES: "passes",
            Latest.UNKNOWN: "has no verdict",
        }[history.latest]
        parts.append(f"the latest{'' if parts else ' ' + package}, {latest}, {outcome}")
    return "; ".join(parts) or None


def evidence_text(device: str, stand_ins: Iterable[str]) -> str:
    where = "on a CPU, not a GPU" if device == CPU else f"on {device}"
    return f"measured {where}{', with a stand-in' if set(stand_ins) else ''}"


def versions_text(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in versions.items())
