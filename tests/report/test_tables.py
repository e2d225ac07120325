"""What the tables say. After a change on purpose, ACCEPT=1 rewrites the files in golden/."""

import io
import os
from datetime import date
from pathlib import Path

import pytest
from rich.console import Console
from rich.text import Text

from gpumatrix.model.words import Category, Kind
from gpumatrix.report.case_grid import case_grids
from gpumatrix.report.compatibility import COLUMNS, compatibility
from gpumatrix.report.markdown import to_markdown
from gpumatrix.report.terminal import print_results
from gpumatrix.results.merge import merge
from support.cells import cell

DTYPE = {"checks": Category.DTYPE, "kind": Kind.BUG, "report": "https://example.org/1"}


def sample():
    cells = []
    for torch, cuda in (("2.4.1", "12.1"), ("2.10.0", "12.8")):
        for hqq in ("0.1.8", "0.2.0"):
            fails = (torch == "2.4.1") == (hqq == "0.2.0")
            how = {"category": Category.INT4_PACK, "error": "RuntimeError: expect weight to be kInt"} if fails else {}
            versions = {"hqq": hqq, "torch": torch}
            about = {
                "target": "packing",
                "checks": Category.INT4_PACK,
                "packages": versions | {"transformers": "4.44.2"},
            }
            cells.append(cell("reproduced" if fails else "pass", versions, cuda=cuda, **about, **how))
    for transformers, verdict, category, error in (
        ("4.9.0", "unimportable", Category.API, "ImportError: cannot import name 'cached_download'"),
        ("4.41.2", "reproduced", Category.DTYPE, "RuntimeError: query and key must have the same dtype"),
        ("4.48.0", "pass", None, None),
    ):
        versions = {"flash-attn": "2.6.3", "torch": "2.4.1", "transformers": transformers}
        about = {"target": "decoding", "cuda": "12.1", **DTYPE}
        if verdict == "unimportable":
            cells.append(cell(verdict, versions, category=category, error=error, **about))
            continue
        about["stand_ins"] = ("a dtype check replaces the kernel",)
        cells.append(cell(verdict, versions, category=category, error=error, test="test_generate", **about))
        cells.append(cell("pass", versions, test="test_with_a_cast", workaround=True, **about))
    versions = {"flash-attn": "2.6.3", "torch": "2.10.0", "transformers": "4.48.0"}
    unlocked = {"environment": None, "python": None, "cuda": "12.8", **DTYPE}
    cells.append(cell("uninstallable", versions, target="decoding", error="no wheel fits this torch", **unlocked))
    cells.append(cell(target="repro.py", device="NVIDIA H100", cuda="12.1"))
    return merge(cells)


def shown(cells, width=80, **options):
    text = io.StringIO()
    print_results(cells, Console(file=text, width=width, **{"color_system": None, **options}))
    return text.getvalue()


def entries(*cells):
    (table,) = compatibility(cells).values()
    (row,) = table.to_dict("records")
    return {name: str(row[name]) for name in COLUMNS if row[name].state != "not run"}


@pytest.mark.parametrize("name", ["80.txt", "120.txt", "200.txt", "report.md"])
def test_golden(name):
    path = Path(__file__).with_name("golden") / name
    text = to_markdown(sample()) if path.suffix == ".md" else shown(sample(), int(path.stem))
    if os.environ.get("ACCEPT"):
        path.write_text(text, "utf-8")
    assert text == path.read_text("utf-8")
    assert path.suffix == ".md" or max(map(len, text.splitlines())) <= int(path.stem)


def test_colour_only_repeats_the_words():
    coloured = shown(sample(), color_system="standard", force_terminal=True, no_color=False)
    assert "\x1b[32mpass" in coloured
    assert Text.from_ansi(coloured).plain.splitlines() == shown(sample()).splitlines()


@pytest.mark.parametrize("verdict", ["skipped", "aborted", "uninstallable"])
def test_not_run_is_never_shown_as_pass(verdict):
    assert entries(cell(verdict, **DTYPE)) == {}
    assert entries(cell(verdict, **DTYPE), cell(target="second", **DTYPE)) == {"dtype": "partial"}


def test_a_passing_workaround_does_not_clear_a_combination():
    assert entries(cell("skipped", **DTYPE), cell(test="test_cast", workaround=True, **DTYPE)) == {}


@pytest.mark.parametrize(
    ("verdict", "kind", "said"),
    [
        ("reproduced", Kind.BUG, "fail: example"),
        ("reproduced", Kind.USAGE, "fail: example (usage)"),
        ("failed", Kind.BUG, "fail: example (another error)"),
        ("flaky", Kind.BUG, "fail: example (flaky)"),
    ],
)
def test_only_the_reported_bug_goes_by_the_bare_name_of_its_case(verdict, kind, said):
    assert entries(cell(verdict, category=Category.ABI, **DTYPE | {"kind": kind})) == {"other": said}


@pytest.mark.parametrize(
    ("difference", "column"),
    [
        ({"packages": {"torch": "2.4.1", "numpy": "2.0"}}, "numpy"),
        ({"as_of": date(2025, 1, 1)}, "as of"),
        ({"python": "3.12.1"}, "python"),
        ({"forced": ("torch",)}, "forced"),
        ({"added": ("numpy<2",)}, "with"),
        ({"origins": {"torch": "a local wheel"}}, "environment"),
    ],
)
def test_two_environments_with_the_same_pins_get_a_row_each(difference, column):
    (case,) = case_grids([cell(), cell("failed", environment="another", **difference)])
    assert list(case.grid) == [column, "verdict"]
    assert sorted(case.grid["verdict"]) == ["failed", "pass"]


def test_many_results_get_sections_and_an_index():
    cells = [
        cell(versions={"torch": f"2.{number % 2}.0", "lib": f"1.{number}"}, target=f"Case {number % 10}.py")
        for number in range(50)
    ]
    page = to_markdown(merge(cells))
    assert "### torch 2.0.0\n" in page and "### torch 2.1.0\n" in page
    assert "| [Case 3.py](#case-3py) |  | 5 pass |" in page
    assert shown(merge(cells)).count("int4-pack") == 2


def test_in_one_environment_the_tests_go_down_the_page():
    (case,) = case_grids([cell(test="test_a"), cell("failed", test="test_b", error="assert 1\n +  where 1 = f()")])
    assert case.grid.to_numpy().tolist() == [["test_a", "pass"], ["test_b", "failed"]]
    assert case.errors == [("", "assert 1")]
