"""Results as GitHub-flavoured Markdown, in which users' text stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from urllib.parse import quote

from gpumatrix.judge.cleaning import printable
from gpumatrix.model.cell import Cell
from gpumatrix.report import compatibility as compatible
from gpumatrix.report.case_grid import CaseGrid, case_grids
from gpumatrix.report.wording import meanings, tally, verdict_counts

CASES_WITHOUT_INDEX = 8
_ACTIVE = re.compile(r"^[-+](?= )|[\\`*\[\]|~$#@!]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def to_markdown(cells: Sequence[Cell]) -> str:
    cases = list(case_grids(cells))
    blocks = [*compatibility_blocks(cells), "## Cases", tally(cells), _bullets(map(escape, meanings(cells)))]
    blocks += [_index(cases)] if len(cases) > CASES_WITHOUT_INDEX else []
    return "\n\n".join(filter(None, [*blocks, *(block for case in cases for block in _case_blocks(case))])) + "\n"


def escape(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", _one_line(text).translate(_ENTITIES))


def code(text: str) -> str:
    """Outside a table. Unlike escaped text, this never becomes a link or a mention."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text := _one_line(text))), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def link(url: str) -> str:
    return f"<{quote(url, safe=':/#?=&%')}>" if re.match("https?://", url) else escape(url)


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    escaped = cache(escape)  # versions and verdicts repeat
    return _table(list(map(escape, header)), ([escaped(str(value)) for value in row] for row in rows))


def compatibility_blocks(cells: Sequence[Cell]) -> Iterator[str]:
    tables = compatible.compatibility(cells)
    for number, (device, frame) in enumerate(tables.items()):
        yield f"## Compatibility table, {escape(compatible.title(device))}"
        if number == 0:
            yield _bullets(map(escape, compatible.legend(tables)))
        for title, rows in compatible.sections(frame).items():
            remark = ["remark"] if any(row["remark"] for row in rows) else []
            shown = [*compatible.shown_columns(frame), *compatible.COLUMNS, *remark]
            if title:
                yield f"### {escape(title)}"
            yield table(shown, ([row[name] for name in shown] for row in rows))


def _index(cases: list[CaseGrid]) -> str:
    def anchor(title: str) -> str:
        return quote(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-"))  # as GitHub makes them

    rows = (
        [f"[{escape(case.target)}](#{anchor(case.target)})", escape(case.summary), verdict_counts(case.cells)]
        for case in cases
    )
    return _table(["case", "what goes wrong", "cells"], rows)


def _case_blocks(case: CaseGrid) -> Iterator[str]:
    yield f"### {escape(case.target)}"
    yield " ".join(filter(None, [escape(case.summary), case.report and f"Report: {link(case.report)}"]))
    yield case.shared and f"Setting: {escape(case.shared)}."
    yield table(list(case.grid.columns), case.grid.to_numpy().tolist())
    tests = (f"{label}: {', '.join(map(code, tests))}" for label, tests in case.tests.items())
    errors = (f"{escape(mark)} {code(error)}".lstrip() for mark, error in case.errors)
    yield _bullets([*tests, *errors, *map(escape, case.notes)])


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
