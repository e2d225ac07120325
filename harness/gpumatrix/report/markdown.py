"""Results as GitHub-flavoured Markdown, in which users' text stays text."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

import pandas as pd

from gpumatrix.model.cell import Cell
from gpumatrix.report import compatibility as compatible
from gpumatrix.report.case_grid import case_grids
from gpumatrix.report.wording import brief, tally

_ACTIVE = re.compile(r"[\\`*\[\]|~$#@!]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def to_markdown(cells: Sequence[Cell]) -> str:
    return "\n\n".join([*compatibility_blocks(cells), tally(cells), *_case_blocks(cells)]) + "\n"


def escape(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", " ".join(text.split()).translate(_ENTITIES))


def link(url: str) -> str:
    return f"<{quote(url, safe=':/#?=&%')}>" if re.match("https?://", url) else escape(url)


def table(frame: pd.DataFrame) -> str:
    header, *rows = ([escape(str(value)) for value in row] for row in (frame.columns, *frame.to_numpy()))
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def compatibility_blocks(cells: Sequence[Cell]) -> Iterator[str]:
    tables = compatible.compatibility(cells)
    for device, rows in tables.items():
        others, remark = ([name] if rows[name].any() else [] for name in ("others", "remark"))
        shown = [*compatible.shown_versions(rows), *others, "as of", *compatible.COLUMNS, *remark]
        yield f"## Compatibility table, {escape(compatible.title(device))}"
        yield table(rows.assign(remark=rows["remark"].map(brief))[shown])
    if tables:
        yield _bullets(compatible.legend(tables))


def _case_blocks(cells: Sequence[Cell]) -> Iterator[str]:
    for case in case_grids(cells):
        yield f"## {escape(case.target)}"
        yield ". ".join(filter(None, [case.report and f"Report: {link(case.report)}", escape(case.shared)]))
        yield table(case.grid.reset_index())
        if notes := [*(f"{label}: {', '.join(tests)}" for label, tests in case.tests.items()), *case.notes]:
            yield _bullets(notes)


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {escape(line)}" for line in lines)
