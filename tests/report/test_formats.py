"""Users' text stays text in every format."""

import csv
import io
import json

import pytest
from junitparser import JUnitXml
from markdown_it import MarkdownIt

import gpumatrix
from gpumatrix.model.words import Category, Verdict
from gpumatrix.report.csv import to_csv
from gpumatrix.report.junit import to_junit
from gpumatrix.report.markdown import to_markdown
from gpumatrix.results.store import Store
from support.cells import cell

HOSTILE = '=cmd() | <img src=x> [a](b) ![c](d) **e** _f_ `g` ``h [bold red] &amp; ]]> "é"'
CELLS = [
    cell(
        "failed",
        {"lib": HOSTILE},
        **dict.fromkeys(("target", "test", "device", "note", "report"), HOSTILE),
        category=Category.OTHER,
        error=f"{HOSTILE}\n# x \x1b[2J\x00",
        stand_ins=(HOSTILE,),
    )
]


def test_markdown():
    blocks = MarkdownIt().enable("table").parse(to_markdown(CELLS))
    pieces = [piece for block in blocks for piece in block.children or ()]
    assert {piece.type for piece in pieces} == {"text", "code_inline"}
    assert {HOSTILE, f"lib {HOSTILE}", f"fail*: {HOSTILE} (another error)", f"{HOSTILE} # x"} <= {
        piece.content for piece in pieces
    }


def test_csv():
    (row,) = csv.DictReader(io.StringIO(to_csv(CELLS)))
    assert (row["target"], row["lib"], row["verdict"]) == (f"'{HOSTILE}", f"'{HOSTILE}", "failed")
    assert not any(value.startswith("=") for value in row.values())


def test_junit():
    ((case,),) = JUnitXml.fromstring(to_junit(CELLS).encode())
    assert case.name.startswith(HOSTILE) and "(stand-in: " in case.name
    assert case.result[0].message.startswith(HOSTILE)


def test_junit_passes_nothing_but_a_pass():
    (suite,) = JUnitXml.fromstring(to_junit([cell(verdict, test=verdict) for verdict in Verdict]).encode())
    assert [case.name for case in suite if case.is_passed] == ["example::pass"]
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (10, 6, 1, 2)


def test_terminal_and_json_through_the_command(user):
    Store(user.folder / "r").append(CELLS[0])
    shown = user("report", "--results", "r").out
    assert HOSTILE in shown and "\x1b" not in shown
    assert json.loads(user("report", "--results", "r", "--json").out)["cells"][0]["error"] == CELLS[0].error


@pytest.mark.parametrize("render", [to_markdown, to_csv, to_junit])
def test_no_cells(render):
    assert "pass" not in render([])


def test_load_results_merges_folders(tmp_path):
    Store(tmp_path / "old").append(cell("failed"))
    new = Store(tmp_path / "new")
    new.append(cell(minute=1))
    new.append(cell("failed", {"torch": "2.10.0", "flash-attn": "absent"}, category=Category.DTYPE))
    frame = gpumatrix.load_results(tmp_path / "old", str(tmp_path / "new"))
    assert dict(zip(frame["torch"], frame["verdict"], strict=True)) == {"2.4.1": "pass", "2.10.0": "failed"}
    assert frame.query("category == 'dtype'")["flash-attn"].tolist() == ["absent"]
