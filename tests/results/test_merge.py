from datetime import date

from hypothesis import given, settings
from hypothesis import strategies as st

from gpumatrix.model.words import NO_EVIDENCE
from gpumatrix.results.merge import merge
from support.cells import cell


def of_file(verdict, test, collection, minute, **fields):
    return cell(verdict, test=test, collection=collection, collected=len(collection), minute=minute, **fields)


def verdicts(*records):
    return [(one.test, one.verdict) if one.test else one.verdict for one in merge(records)]


@st.composite
def records(draw):
    def one_of(*values):
        return draw(st.sampled_from(values))

    usual = {"minute": draw(st.integers(0, 4)), "seconds": one_of(1.0, 2.0), "device": one_of("cpu", "cpu", "H100")}
    match one_of("test", "test", "test", "file", "early", "unlocked"):
        case "test":
            collection = one_of("ab", "bc", "a")
            verdict, stand_ins = one_of("pass", "failed", "skipped"), one_of((), (), ("x",))
            return of_file(verdict, one_of(*collection), collection, stand_ins=stand_ins, **usual)
        case "file":
            return cell(one_of("unimportable", "aborted"), **usual)
        case "early":
            return cell(one_of("crashed", "aborted"), test=one_of(*"abc"), **usual)
    return cell(one_of("uninstallable", "aborted"), environment=None, **usual)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(records(), max_size=8), st.randoms(use_true_random=False))
def test_merging_is_order_free_and_idempotent(some, random):
    merged = merge(some)
    assert merge(random.sample(some * 2, len(some) * 2)) == merged
    assert merge(merged) == merged


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(records(), max_size=8))
def test_an_aborted_run_takes_no_evidence_away(some):
    aborted = [cell("aborted", minute=9), cell("aborted", test="a", minute=9), cell("aborted", environment=None)]
    before, after = ([one for one in merge(its) if one.verdict not in NO_EVIDENCE] for its in (some, some + aborted))
    assert after == before


def test_the_newest_evidence_wins():
    assert verdicts(cell("failed"), cell("pass", minute=1), cell("skipped", minute=2)) == ["pass"]


def test_devices_and_stand_ins_never_merge():
    assert len(merge([cell(), cell(device="H100"), cell(stand_ins=("a check",))])) == 3


def test_a_renamed_test_goes_once_the_file_has_run_whole():
    old = [of_file("failed", "a", "ab", 0), of_file("pass", "b", "ab", 0), of_file("pass", "b", "bc", 1)]
    assert verdicts(*old) == [("a", "failed"), ("b", "pass")]
    assert verdicts(*old, of_file("pass", "c", "bc", 2)) == [("b", "pass"), ("c", "pass")]


def test_a_crash_before_collection_hides_no_other_test():
    crash = cell("crashed", test="b", minute=1)
    assert verdicts(of_file("failed", "a", "ab", 0), crash) == [("a", "failed"), ("b", "crashed")]


def test_a_file_that_no_longer_imports_has_no_passing_tests():
    assert verdicts(of_file("pass", "a", "a", 0), cell("unimportable", minute=1)) == ["unimportable"]


def test_uninstallable_gives_way_only_to_the_same_question():
    refused = cell("uninstallable", environment=None)
    assert verdicts(refused, cell(minute=1)) == ["pass"]
    assert verdicts(refused, cell(minute=1, forced=("torch",))) == ["uninstallable", "pass"]
    assert verdicts(refused, cell(minute=1, as_of=date(2025, 1, 1))) == ["uninstallable", "pass"]


def test_running_some_tests_with_k_hides_no_other():
    whole = [of_file("failed", "a", "ab", 0, key="all"), of_file("pass", "b", "ab", 0, key="all")]
    assert verdicts(*whole, of_file("pass", "b", "b", 1, key="-k b")) == [("a", "failed"), ("b", "pass")]


def test_an_aborted_try_on_a_gpu_is_answered_by_a_run_that_left_it_idle():
    aborted = [cell("aborted", device="H100"), cell("aborted", device="H100", environment=None)]
    assert verdicts(*aborted, cell(minute=1, idle_gpu="H100")) == ["pass"]
    assert verdicts(aborted[0], cell(minute=1)) == ["aborted", "pass"]
