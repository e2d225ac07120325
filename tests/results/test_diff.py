"""Comparisons, as a table."""

from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpumatrix.model.words import Verdict
from gpumatrix.report.changes import Comparison, changes_markdown, changes_text
from gpumatrix.results.diff import Change, compare
from gpumatrix.results.receipts import Account
from support.cells import cell

NEXT_DAY = 24 * 60


def lib(verdict, version="1.0", night=0, torch=None, **fields):
    usual = {"error": None if verdict == "pass" else "ValueError: bad", "test": "test_a", "collection": "a"}
    versions = {"lib": version} | ({"torch": torch} if torch else {})
    return cell(verdict, versions, minute=night * NEXT_DAY, **(usual | fields))


def found(old, new, **options):
    diff = compare(old, new, **options)
    return {str(change): sum(len(entry.pairs) for entry in its) for change, its in diff.items() if its}


@pytest.mark.parametrize("before", Verdict)
@pytest.mark.parametrize("after", Verdict)
def test_only_a_pass_and_a_confirmed_failure_make_a_break_or_a_fix(before, after):
    confirmed = {"reproduced", "failed", "unimportable", "crashed", "timed-out"}
    changes = found([lib(before)], [lib(after, night=1)])
    assert ("broken" in changes) == (before == "pass" and after in confirmed)
    assert ("fixed" in changes) == (before in confirmed and after == "pass")
    assert ("changed" in changes) == (before != after and {before, after} <= confirmed)
    assert ("flaky" in changes) == (after == "flaky")


CASES = {
    "a new release meets the one before it": (
        [lib("failed", "1.8"), lib("pass", "1.9"), lib("failed", "2.0")],
        [lib("failed", "1.10", 1)],
        {"broken": 1},
    ),
    "a failure that goes on in the next release is open, not news": (
        [lib("pass"), lib("failed", "1.1")],
        [lib("failed", "1.2", 1)],
        {"open": 1},
    ),
    "a later release closes it": (
        [lib("pass"), lib("failed", "1.1")],
        [lib("failed", "1.1"), lib("pass", "1.2", 1)],
        {"fixed": 1},
    ),
    "a fix on a branch does not": (
        [lib("pass"), lib("failed", "1.1")],
        [lib("failed", "1.1"), lib("pass", "1.2.dev0@abc1234", 1)],
        {"fixed": 1, "open": 1},
    ),
    "nor does a night on which it could not run": (
        [lib("pass"), lib("failed", "1.1")],
        [lib("aborted", "1.1", 1, test=None, collection=None)],
        {"not_run": 1, "open": 1},
    ),
    "what broke in a nightly is news again when it ships": (
        [lib("pass"), lib("failed", "1.1.dev5")],
        [lib("failed", "1.1", 1)],
        {"broken": 1},
    ),
    "commits follow in time, not by their hashes": (
        [lib("pass", "2.dev0@fffffff"), lib("failed", "2.dev0@0000000", 1)],
        [lib("pass", "2.dev0@7777777", 2)],
        {"fixed": 1},
    ),
    "a nightly and a branch move together": (
        [lib("failed", "2.dev0@bbbbbbb", 0, "3.dev1"), lib("pass", "2.dev0@aaaaaaa", 1, "3.dev2")],
        [lib("failed", "2.dev0@ccccccc", 2, "3.dev3")],
        {"broken": 1},
    ),
    "a break reported on one torch is not reported again on the next": (
        [lib("pass", "1.0", 0, "2.4"), lib("pass", "1.0", 0, "2.5"), lib("failed", "1.1", 1, "2.4")],
        [lib("failed", "1.1", 2, "2.5")],
        {"open": 1},
    ),
    "a flaky night does not hide a break": (
        [lib("pass"), lib("flaky", night=1)],
        [lib("failed", night=2)],
        {"broken": 1},
    ),
    "an older release is not compared with a newer": (
        [lib("pass", "2.0")],
        [lib("failed", "1.0", 1)],
        {"uncompared": 1},
    ),
    "nor one device with another": (
        [lib("pass", device="T4")],
        [lib("failed", night=1, device="H100")],
        {"uncompared": 1},
    ),
    "nor a stand-in with the real thing": (
        [lib("pass", stand_ins=("a check",))],
        [lib("failed", night=1)],
        {"uncompared": 1},
    ),
    "nor one CUDA build with another": (
        [cell("pass", {"lib": "1.0", "cuda": "12.1"})],
        [cell("failed", {"lib": "1.0", "cuda": "12.4"}, minute=1)],
        {"uncompared": 1},
    ),
    "nor one date's dependencies with another's": (
        [lib("failed", as_of=date(2026, 1, 1), environment="a"), lib("pass", night=1, environment="b")],
        [lib("failed", night=2, as_of=date(2026, 1, 3), environment="c")],
        {"open": 1},
    ),
    "a broken import never reaches the GPU, and breaks each test of its file": (
        [lib("pass", device="H100"), lib("pass", device="H100", test="test_b", stand_ins=("a check",))],
        [lib("unimportable", "1.1", 1, idle_gpu="H100", test=None, collection=None)],
        {"broken": 2},
    ),
    "and mending it fixes them": (
        [lib("unimportable", idle_gpu="H100", test=None, collection=None)],
        [lib("pass", "1.1", 1, device="H100")],
        {"fixed": 1},
    ),
    "other numbers are the same error": (
        [lib("failed", error="ValueError: size 12")],
        [lib("failed", night=1, error="ValueError: size 7")],
        {},
    ),
    "another dtype is not": (
        [lib("failed", error="TypeError: float16")],
        [lib("failed", night=1, error="TypeError: float32")],
        {"changed": 1},
    ),
    "what has never run here is not listed": ([], [lib("skipped", test=None, collection=None)], {}),
    "spare time is not compared": ([lib("pass")], [lib("reproduced", "1.1", 1, spare=True)], {}),
}


@pytest.mark.parametrize(("old", "new", "expected"), CASES.values(), ids=CASES)
def test_comparison(old, new, expected):
    assert found(old, new, lists_missing=False) == expected


def test_a_missing_cell_is_not_run_and_never_fixed():
    assert found([lib("failed"), lib("pass", "1.1")], [lib("pass", "1.1", 1)]) == {"not_run": 1}
    assert found([lib("pass")], [lib("pass", "1.1", 1)]) == {}


def test_one_cause_is_one_entry_with_the_packages_that_differ():
    old = [lib("pass", torch=torch, target=target) for torch in ("2.4", "2.5") for target in "ab"]
    new = [
        *(lib("failed", "1.1", 1, torch, target="a", error=f"ValueError: size {torch}") for torch in ("2.4", "2.5")),
        lib("failed", "1.1", 1, "2.4", target="b", error="ValueError: size 9"),
        lib("failed", "1.0", 1, "2.6", target="b", error="ValueError: size 9"),
    ]
    entries = compare(old, new)[Change.BROKEN]
    assert [(entry.shared, len(entry.pairs)) for entry in entries] == [(["lib"], 3), (["torch"], 1)]
    assert entries[0].pairs[0].differences == {"lib": ("1.0", "1.1")}


def test_a_summary_keeps_text_as_text_and_fits_a_job_summary():
    names = ["".join(chr(97 + int(digit)) for digit in str(number)) for number in range(500)]
    old = [lib("pass", target=name) for name in names]
    new = [
        lib("failed", "1.1", 1, target=name, error=f"E{name}: <img src=x> [a](b) @team {'<' * 900}") for name in names
    ]
    comparison = Comparison(compare(old, new), new, Account())
    markdown = changes_markdown(comparison)
    assert markdown.startswith("## Coverage")
    assert "<" not in markdown and "[a](b)" not in markdown and " @team" not in markdown
    assert "and 480 more" in markdown
    assert len(markdown.encode()) < 1 << 20
    assert changes_text(comparison).index("still open") < changes_text(comparison).index("Newly broken")


records = st.lists(
    st.builds(
        lib,
        st.sampled_from(Verdict),
        st.sampled_from(["1.0", "1.1", "2.dev0@aaaaaaa", "absent", "unreleased"]),
        st.integers(0, 3),
        st.sampled_from(["2.4", "2.5", "2.6.dev1", "nightly"]),
        test=st.sampled_from([None, "test_a", "test_b"]),
    ),
    max_size=8,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(records, records)
def test_nothing_is_news_once_it_is_in_the_baseline(history, tonight):
    assert found([*history, *tonight], tonight).keys().isdisjoint({"broken", "fixed", "changed", "uncompared"})
