"""Signatures, trouble and second tries, from raw outcomes."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpumatrix.judge.cleaning import Cleaner
from gpumatrix.judge.signatures import contains
from gpumatrix.judge.verdicts import judge, second_opinion
from gpumatrix.model.cell import Judgement
from gpumatrix.model.job import Combination, Gpu, Job
from gpumatrix.model.outcome import Frame, Outcome, Raised, WorkerReport
from gpumatrix.model.target import Header, Signature, Target
from gpumatrix.model.words import Category, Verdict

OWN = Frame("/project/case.py", 1, "test_it")
LIBRARY = Frame("/env/site-packages/lib/cache.py", 1, "update")
GPU = Gpu("GPU-0", "NVIDIA H100", 90, 2**36, "580.65")


def error(text, *frames, **fields):
    return Raised(*text.split(": ", 1), frames=frames or (OWN,), **fields)


def judged(*chain, signatures=(), gpu=None, outcome=None):
    target = Target("case", OWN.file, "", "", False, False, header=Header(signatures=signatures))
    outcome = outcome or Outcome(WorkerReport(raised=chain, finished=True), 0, 1, 60)
    return judge(outcome, Job(target, Combination(), gpu=gpu), {"lib": "lib"}, Cleaner())


@settings(derandomize=True, database=None)
@given(st.text("ab*.", max_size=6), st.text("ab.", max_size=10))
def test_a_signature_is_literal_but_for_its_stars(pattern, text):
    assert contains(pattern, text) == bool(re.search(".*".join(map(re.escape, pattern.split("*"))), text))


def test_a_signature_matches_causes_across_lines_and_only_in_its_frame():
    signatures = (Signature("RuntimeError: size * must match", "lib/cache.py:update"),)
    text = "RuntimeError: size (3)\n   must  match"
    assert judged(error("ValueError: wrapped"), error(text, LIBRARY), signatures=signatures).verdict == "reproduced"
    assert judged(error(text), signatures=signatures).verdict == "failed"


@pytest.mark.parametrize(
    ("raised", "gpu", "verdict"),
    [
        (error("OSError: [Errno 28] No space left on device"), None, "aborted"),
        (error("AssertionError: assert 'No space left on device' in log"), None, "failed"),
        (error("HTTPError: 503 Server Error: Service Unavailable"), None, "aborted"),
        (error("HTTPError: 401 Client Error"), None, "aborted"),
        (error("gaierror: Name or service not known", classes=("socket.gaierror",)), None, "aborted"),
        (error("DistNetworkError: port: 29500, name: EADDRINUSE"), None, "aborted"),
        (error("RuntimeError: No CUDA GPUs are available"), GPU, "aborted"),
        (error("RuntimeError: Found no NVIDIA driver on your system."), None, "skipped"),
        (error("AssertionError: Torch not compiled with CUDA enabled"), None, "skipped"),
        (error("RuntimeError: CUDA error: an illegal memory access was encountered"), GPU, "failed"),
        (error("FixtureLookupError: ('mocker', <FixtureRequest>)"), None, "aborted"),
        (error("ModuleNotFoundError: No module named 'einops'", module="einops"), None, "aborted"),
        (error("ModuleNotFoundError: No module named 'tomllib'", module="tomllib"), None, "failed"),
        (error("ModuleNotFoundError: No module named 'lib.ops'", module="lib.ops"), None, "unimportable"),
    ],
)
def test_what_is_not_the_releases_fault_is_no_failure(raised, gpu, verdict):
    assert judged(raised, gpu=gpu).verdict == verdict


def test_a_dead_child_is_not_the_network():
    pipe = Frame("/usr/lib/python3.11/multiprocessing/connection.py", 1, "_recv")
    reset = error("ConnectionResetError: [Errno 104]", pipe, classes=("builtins.ConnectionResetError",))
    assert judged(reset).verdict == "failed"


def test_a_full_disk_is_neither_a_reproduction_nor_a_crash():
    full = "OSError: No space left on device"
    assert judged(error("RuntimeError: no import"), error(full), signatures=("no import",)).verdict == "aborted"
    assert judged(outcome=Outcome(WorkerReport(), -6, 1, 60, output=full)).verdict == "aborted"


def test_a_case_that_ships_in_site_packages_is_no_library():
    shipped = Frame("/env/site-packages/gpumatrix/data/cases/lib/case.py", 1, "<module>")
    judgement = judged(error("AssertionError: logits differ", shipped))
    assert (judgement.verdict, judgement.category) == ("failed", "wrong-result")


@pytest.mark.parametrize(
    ("phases", "finished", "exit_code", "verdict"),
    [
        (3, True, 0, "pass"),
        (2, True, 0, "crashed"),
        (3, False, 0, "crashed"),
        (3, True, -11, "crashed"),
        (3, True, None, "timed-out"),
    ],
)
def test_a_pass_needs_every_phase_and_a_clean_end(phases, finished, exit_code, verdict):
    report = WorkerReport(phases=dict.fromkeys(("setup", "call", "teardown")[:phases], "passed"), finished=finished)
    assert judged(outcome=Outcome(report, exit_code, 1, 60)).verdict == verdict


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("KeyError: 1", "KeyError: 2", "failed"),
        ("KeyError: 1", "ValueError: 1", "flaky"),
        ("KeyError: 1", Verdict.PASS, "flaky"),
        ("KeyError: 1", Verdict.ABORTED, "aborted"),
        ("OutOfMemoryError: beside other cells", Verdict.PASS, "pass"),
    ],
)
def test_two_tries(first, second, verdict):
    again = Judgement(second) if isinstance(second, Verdict) else Judgement(Verdict.FAILED, Category.OTHER, second)
    assert second_opinion(judged(error(first)), again).verdict == verdict
