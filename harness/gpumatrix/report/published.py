"""The README of the published results."""

from collections.abc import Iterator, Sequence

from gpumatrix.advise.advice import Advice, advise
from gpumatrix.advise.wording import UNSURE_MEANS
from gpumatrix.model.cell import Cell
from gpumatrix.model.target import Header, Target
from gpumatrix.model.words import UNEXPECTED, Kind
from gpumatrix.report.markdown import code, compatibility_blocks, escape, link, table
from gpumatrix.report.wording import brief, on_device, tally, verdict_counts
from gpumatrix.results.ranges import Latest
from gpumatrix.results.releases import Releases

MARK = "<!-- Written by `gpumatrix publish`; do not edit. -->"
_KINDS = {
    Kind.BUG: "a bug",
    Kind.MISMATCH: "a mismatch of two releases",
    Kind.USAGE: "an intended change or a caller's mistake",
}


def readme(cells: Sequence[Cell], cases: Sequence[Target], releases: Releases) -> str:
    own = {case.name: [cell for cell in cells if cell.target == case.name] for case in cases}
    measured = [case for case in cases if own[case.name]]
    advised = [(case, advise(cells, case, releases)) for case in measured if _header(case).kind is not Kind.HEALTH]
    blocks = [
        MARK,
        "# Measured results",
        f"{tally(cells)}; last measured on {max(cell.time for cell in cells):%Y-%m-%d}. After the table: "
        "[what still fails](#still-failing-in-the-latest-releases), [each case's affected releases](#cases), "
        "[other failures](#other-failures) and [what has not run](#not-run).",
        *compatibility_blocks(cells),
        "## Still failing in the latest releases",
        _alive([(case, advice) for case, advice in advised if advice.latest is Latest.ALIVE]),
        "## Cases",
        f"{escape(UNSURE_MEANS)}.",
        *(block for case, advice in advised for block in _case_blocks(case, advice, own[case.name])),
        "## Other failures",
        _other_failures([cell for cell in cells if cell.verdict in UNEXPECTED]),
        "## Not run",
        _not_run([case for case in cases if not own[case.name]]),
    ]
    return "\n\n".join(blocks) + "\n"


def _header(case: Target) -> Header:
    return case.header or Header()


def _prose(text: str) -> str:
    """A case's own words, in which backticks mark code."""
    parts = text.split("`")
    return "".join(code(part) if at % 2 else " ".join(map(escape, part.split(" "))) for at, part in enumerate(parts))


def _alive(advised: list[tuple[Target, Advice]]) -> str:
    rows = [
        (case.name, _header(case).kind, case.summary.replace("`", ""), "; ".join(advice.affected), advice.evidence)
        for case, advice in sorted(advised, key=lambda pair: _header(pair[0]).kind)
    ]
    return table(["case", "kind", "what goes wrong", "affects", "evidence"], rows) if rows else "Nothing measured."


def _case_blocks(case: Target, advice: Advice, cells: list[Cell]) -> Iterator[str]:
    header = _header(case)
    way_out = advice.way_out
    facts = {
        "Report": header.report and f"{link(header.report)}, {_KINDS[header.kind]}",
        "Cause": _prose(header.cause or ""),
        "Affects": escape(f"{'; '.join(advice.affected)} ({advice.evidence})" if advice.affected else "none measured"),
        "Fix": escape(advice.fixed or ""),
        "Way out": way_out
        and f"{code(way_out.command)} {'fixes' if way_out.is_fix else 'avoids'} it ({escape(way_out.evidence)})",
        "Workaround": _prose(header.workaround or ""),
        "Cells": f"[{verdict_counts(cells)}]({case.name}.jsonl)",
    }
    yield f"### {escape(case.name)}"
    yield _prose(case.summary)
    yield "\n".join(f"- {label}: {text}" for label, text in facts.items() if text)


def _other_failures(cells: list[Cell]) -> str:
    """Failures of health checks, and of cases that met another error than their report's."""
    lines = dict.fromkeys(
        f"- {escape(cell.target)}, {escape(_asked(cell))}, {escape(on_device(cell.device))}: {cell.verdict}, "
        + code(brief(cell.error or "no message"))
        for cell in cells
    )
    return "\n".join(lines) or "None."


def _asked(cell: Cell) -> str:
    return " with ".join(f"{name} {value}" for name, value in cell.combination.items())


def _not_run(cases: list[Target]) -> str:
    rows = [(case.name, "yes" if _header(case).gpu_need else "no", case.summary.replace("`", "")) for case in cases]
    return table(["case", "needs a GPU", "what it checks"], rows) if rows else "Every case has run."
