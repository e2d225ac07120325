"""Scheduling on GPUs that are faked at the NVML seam."""

import pytest

from support.nvml import H100, FakeGpus
from support.tiny_torch import add_torch

TORCH = ("--with", "torch==2.4.1", "--isolation", "fresh")
HEADER = "# /// script\n# dependencies = ['torch']\n# [tool.gpumatrix]\n# gpu = {gpu}\n# ///\n"
# Each cell keeps a file for as long as it has a GPU, and so can see who else does.
VISIT = """
import contextlib, json, os, pathlib, time, pytest, torch
BOARD = pathlib.Path({board!r})
MINE = os.environ["CUDA_VISIBLE_DEVICES"].split(",")

def others():
    return [path.name.split()[0] for path in BOARD.iterdir() if path.name.split()[1] != str(os.getpid())]

@pytest.fixture(autouse=True)
def present():
    marks = [BOARD / f"{{gpu}} {{os.getpid()}}" for gpu in MINE]
    for mark in marks:
        mark.touch()
    yield
    for mark in marks:
        mark.unlink()

def meets_another():
    deadline = time.monotonic() + 60
    while not others() and time.monotonic() < deadline:
        time.sleep(0.01)
    seen = others()
    time.sleep(0.5)
    return seen
"""


@pytest.fixture
def case(user, index, tmp_path):
    add_torch(index, "2.4.1")
    (tmp_path / "board").mkdir()

    def write(name, body, gpu='"optional"'):
        user.write(name, HEADER.format(gpu=gpu) + VISIT.format(board=str(tmp_path / "board")) + body)
        return name

    return write


def outcomes(ran):
    return [(cell["verdict"], cell["device"]) for cell in ran.cells]


@pytest.mark.parametrize("count", [1, 2])
def test_cells_spread_over_the_gpus_and_share_one_that_has_room(user, case, count):
    FakeGpus(user, *[H100] * count)
    body = f"def test_it(): met = meets_another(); assert met and len({{*MINE, *met}}) == {count}"
    assert outcomes(user.run(case("a.py", body), case("b.py", body), *TORCH, "-j", 2)) == [("pass", H100["name"])] * 2


def test_a_gpu_short_of_memory_runs_one_cell_at_a_time(user, case):
    FakeGpus(user, {**H100, "free": 5 << 30})
    body = "def test_it(): time.sleep(1); assert not others()"
    ran = user.run(case("a.py", body), case("b.py", body), *TORCH, "-j", 2)
    assert outcomes(ran) == [("pass", H100["name"])] * 2


def test_a_case_that_wants_two_gpus_gets_two_to_itself_or_is_skipped(user, case):
    two = case("two.py", "def test_it(): time.sleep(1); assert len(set(MINE)) == 2 and not others()", "{ count = 2 }")
    one = case("one.py", "def test_it(): time.sleep(1)")
    FakeGpus(user, H100, H100)
    assert set(user.run(one, two, *TORCH, "-j", 2).verdicts().values()) == {"pass"}
    FakeGpus(user, H100)
    (cell,) = user.run(two, *TORCH).cells
    assert cell["verdict"] == "skipped" and "needs 2 GPUs" in cell["error"]


def test_lack_of_memory_is_believed_only_of_a_cell_that_ran_alone(user, case, tmp_path):
    FakeGpus(user, H100)
    tried = str(tmp_path / "tried")
    crowded = f"""def test_it():
    if os.path.exists({tried!r}):
        assert not others()
    else:
        os.mkdir({tried!r}); meets_another(); raise RuntimeError("CUDA out of memory")"""
    neighbour = "def test_it(): meets_another(); time.sleep(2)"
    ran = user.run(case("crowded.py", crowded), case("neighbour.py", neighbour), *TORCH, "-j", 2)
    assert set(ran.verdicts().values()) == {"pass"}
    (cell,) = user.run(case("greedy.py", "def test_it(): raise RuntimeError('CUDA out of memory')"), *TORCH).cells
    assert (cell["verdict"], cell["category"]) == ("failed", "oom")


def test_a_gpu_that_stops_answering_aborts_its_cells(user, case):
    state = str(FakeGpus(user, H100).state)
    body = f"""def test_breaks_the_gpu():
    path = pathlib.Path({state!r})
    path.write_text(path.read_text().replace('"uuid"', '"lost": true, "uuid"'))
    raise RuntimeError("CUDA error: unspecified launch failure")
def test_later(): pass"""
    ran = user.run(case("a.py", body), *TORCH, "-j", 1)
    assert (ran.code, list(ran.verdicts().values())) == (3, ["aborted"] * 2)


def test_a_cell_in_which_torch_left_the_gpu_idle_is_cpu_evidence(user, case):
    FakeGpus(user, H100)
    ran = user.run(case("a.py", "def test_it(): torch.cuda.is_initialized = lambda: False"), *TORCH)
    assert outcomes(ran) == [("pass", "cpu")]
