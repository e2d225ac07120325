import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpumatrix.advise.wording import range_text
from gpumatrix.model.errors import UsageError
from gpumatrix.model.words import Kind
from gpumatrix.results.ranges import histories, still_alive
from gpumatrix.results.releases import read_releases
from support.evidence import along, case, ran, released

LIB = case("lib", fixed_in="lib")
PAIR = case("torch", "lib", fixed_in="lib", kind=Kind.MISMATCH)


def history(cells, target=LIB, **versions):
    return histories(cells, target, released(**versions))[0]


def texts(found):
    return [range_text(one) for one in found.ranges]


@pytest.mark.parametrize(
    ("releases", "text", "is_exact", "latest"),
    [
        ("1.8 1.9 1.10 1.11", "lib 1.9 to 1.10", True, "passes"),
        ("1.8 1.8.1 1.9 1.10 1.11 1.12", "lib 1.9? to 1.10", True, "unknown"),
        ("1.8 1.9 1.10 1.10.1 1.11", "lib 1.9 to 1.10?", False, "passes"),
        ("1.8 1.9 1.10 1.11rc1 1.11 2.0rc1", "lib 1.9 to 1.10", True, "passes"),
        ("", "lib 1.9? to 1.10?", False, "unknown"),
    ],
)
def test_bounds_next_to_releases_not_run_are_marked(releases, text, is_exact, latest):
    cells = along("lib", {"1.8": "pass", "1.9": "reproduced", "1.10": "reproduced", "1.11": "pass"})
    found = history(cells, lib=releases)
    assert (texts(found), found.first_fixed, found.first_fixed_is_exact) == ([text], "1.11", is_exact)
    assert found.latest == latest


def test_a_bug_that_comes_back_is_not_fixed_and_is_alive():
    cells = along("lib", {"1": "reproduced", "2": "pass", "3": "reproduced"})
    found = history(cells, lib="1 2 3")
    assert (texts(found), found.first_fixed) == (["lib 1", "lib 3"], None)
    assert [one.name for one, _ in still_alive(cells, [LIB], released(lib="1 2 3"))] == ["example"]
    assert still_alive(cells, [LIB], released(lib="1 2 3 4")) == []


@pytest.mark.parametrize("words", ["pass failed", "pass unimportable", "pass flaky", "pass skipped", "pass aborted"])
def test_other_outcomes_are_evidence_neither_way(words):
    found = history(along("lib", {"1": "reproduced pass", "2": words, "3": "pass pass"}), lib="1 2 3")
    assert (texts(found), found.first_fixed, found.first_fixed_is_exact) == (["lib 1?"], "3", False)


def test_a_run_that_stopped_halfway_is_no_pass():
    cells = ran("pass reproduced", lib="1") + ran("pass pass", lib="2")[:1]
    assert history(cells).first_fixed is None


def test_hiding_the_bug_in_one_test_is_no_fix():
    cells = along("lib", {"1": "reproduced reproduced", "2": "pass reproduced", "3": "pass pass"})
    assert history(cells).first_fixed == "3"


def test_workarounds_and_tests_that_never_run_here_set_no_range():
    verdicts = {"1": "reproduced workaround:pass skipped", "2": "pass workaround:reproduced skipped"}
    found = history(along("lib", verdicts), lib="1 2")
    assert (texts(found), found.first_fixed) == (["lib 1"], "2")


def test_a_bug_of_two_packages_has_a_range_for_each_side():
    cells = along("lib", {"1": "pass", "2": "reproduced", "3": "pass"}, torch="2.4")
    cells += along("lib", {"1": "reproduced", "2": "pass", "3": "pass"}, torch="2.5")
    found = history(cells, PAIR, lib="1 2 3", torch="2.4 2.5")
    assert (texts(found), found.first_fixed) == (["lib 1 with torch 2.5", "lib 2 with torch 2.4"], "3")


def test_a_pass_beside_another_torch_is_no_fix_of_a_mismatch():
    cells = (
        ran("reproduced", lib="1", torch="2.4") + ran("pass", lib="1", torch="2.5") + ran("pass", lib="2", torch="2.5")
    )
    assert history(cells, PAIR).first_fixed is None


def test_the_latest_release_beside_an_old_torch_is_not_alive():
    cells = along("torch", {"2.4": "reproduced", "2.5": "pass"}, lib="1")
    assert history(cells, PAIR, lib="1", torch="2.4 2.5").latest == "partly"


def test_an_axis_is_not_blamed_for_a_fix_that_the_date_brought():
    cells = ran("reproduced", other="1", unpinned={"lib": "1"}) + ran("pass", other="2", unpinned={"lib": "2"})
    assert history(cells, case("lib", "other", fixed_in="lib")).packages == ("lib",)


def test_what_the_date_moved_is_named_until_a_run_holds_it():
    target = case("lib", "other", fixed_in="lib")
    cells = ran("reproduced", lib="1", unpinned={"other": "1"}) + ran("pass", lib="2", unpinned={"other": "2"})
    assert history(cells, target).moved_along == ("other",)
    assert history(cells + ran("pass", lib="2", other="1"), target).moved_along == ()


def test_devices_keep_their_own_histories_and_a_gpu_comes_first():
    cells = along("lib", {"1": "reproduced", "2": "pass"})
    cells += along("lib", {"1": "reproduced", "2": "reproduced"}, fields={"device": "H100"})
    assert [(one.device, one.first_fixed) for one in histories(cells, LIB, {})] == [("H100", None), ("cpu", "2")]


grids = st.dictionaries(
    st.tuples(st.integers(1, 5), st.integers(1, 4)), st.sampled_from(["pass", "reproduced", "failed"]), min_size=1
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(grids)
def test_ranges_hold_every_failure_and_no_pass_in_any_order(grid):
    cells = [one for (lib, torch), word in grid.items() for one in ran(word, lib=str(lib), torch=f"2.{torch}")]
    ranges = history(cells, PAIR).ranges
    assert history(cells[::-1], PAIR).ranges == ranges
    for one in cells:
        if one.verdict != "failed":
            assert any(found.holds(one.packages) for found in ranges) == (one.verdict == "reproduced")


def test_a_list_of_releases_may_be_absent_but_not_damaged(tmp_path):
    assert read_releases([tmp_path]) == {}
    (tmp_path / "releases.json").write_text('{"lib": ["1"]}')
    with pytest.raises(UsageError, match=r"releases\.json: not a list of releases"):
        read_releases([tmp_path])
