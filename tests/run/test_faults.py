"""Trouble from outside a case: nothing finished is lost, nothing false is stored, and no process is left."""

import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time

import pytest

from support import soak
from support.user import Ran

ENDINGS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]


@pytest.fixture
def lib(user, index):
    for version in ("1.0", "2.0"):
        index.add("lib", version, files={"lib/weights": version.encode() * 1_000_000})
    user.write("repro.py", "import lib")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_stopped_run_keeps_what_had_finished_and_the_next_carries_on(user, tmp_path, ending):
    began = tmp_path / "began"
    user.write(
        "test_two.py",
        f"""
        import os, signal, subprocess, time
        def test_quick(): pass
        def test_slow_once():
            if not os.path.exists({str(began)!r}):
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                subprocess.Popen(["sleep", "600"], start_new_session=True)
                os.mkdir({str(began)!r})
                time.sleep(600)
        """,
    )
    with user.start("run", "test_two.py", "--jobs", 1) as run:
        wait_until(began.exists)
        run.send_signal(ending)
        said = run.communicate(timeout=60)[1]
    assert run.returncode != 0 and "Traceback" not in said and soak.left_running(user) == []
    assert user("report", "--format", "json").verdicts() == {"test_two.py::test_quick": "pass"}
    again = {cell["test"]: (cell["verdict"], cell["reused"]) for cell in user.run("test_two.py").cells}
    assert again == {"test_quick": ("pass", True), "test_slow_once": ("pass", False)}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("stalled", ["simple/lib/", "simple/helper/", "files/helper"])
def test_a_run_that_waits_for_the_index_stops_at_once(user, index, ending, stalled):
    """While it plans, resolves and installs."""
    index.add("helper", "1.0")
    index.add("lib", "1.0", requires=["helper"])
    user.write("repro.py", "import lib")
    user.env["UV_HTTP_TIMEOUT"] = "600"
    index.stalled = stalled
    with user.start("run", "repro.py", "--with", "lib==1.0") as run:
        wait_until(lambda: any(path.startswith(stalled) for path in index.requests))
        run.send_signal(ending)
        assert "Traceback" not in run.communicate(timeout=60)[1]
    assert soak.left_running(user) == []
    index.stalled = None
    assert user.run("repro.py", "--with", "lib==1.0").verdicts() == {"repro.py": "pass"}


@pytest.mark.parametrize("state", ["down", "slow"])
def test_an_index_that_does_not_answer_is_aborted(user, lib, index, state):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if state == "slow":
            silent.listen()
        trouble = {"UV_DEFAULT_INDEX": f"http://127.0.0.1:{silent.getsockname()[1]}/", "UV_HTTP_TIMEOUT": "1"}
        ran = user.run("repro.py", "--with", "lib==1.0", env=user.env | trouble)
    assert (ran.code, ran.verdicts()) == (3, {"repro.py": "aborted"})
    assert user.run("repro.py", "--with", "lib==1.0").verdicts() == {"repro.py": "pass"}
    assert user("report", "--format", "json").verdicts() == {"repro.py": "pass"}


@pytest.mark.parametrize("full", ["UV_CACHE_DIR", "GPUMATRIX_CACHE_DIR", "TMPDIR", "results"])
def test_a_full_disk_is_never_a_verdict(user, lib, tmp_path, full):
    small = tmp_path / "small"
    small.mkdir()
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=$1 tmpfs "$0" && shift && exec "$@"', small]
    if not shutil.which("unshare") or subprocess.call([*mount, "4k", "true"]):
        pytest.skip("this user cannot mount a small file system")
    user.write("test_many.py", "import lib, pytest\n@pytest.mark.parametrize('n', range(9))\ndef test_it(n): pass")
    arguments = ["run", "test_many.py", "--over", "lib", "--json", "--results", small if full == "results" else "kept"]
    command = [*mount, "4k" if full in ("TMPDIR", "results") else "1m", sys.executable, "-m", "gpumatrix", *arguments]
    done = subprocess.run(command, cwd=user.folder, env=user.env | {full: str(small)}, capture_output=True, text=True)
    assert done.returncode == 3 and "Traceback" not in done.stderr, done.stderr
    if full == "results":
        assert "No space left on device" in done.stderr and str(small) in done.stderr
    else:
        assert set(Ran(3, done.stdout, done.stderr).verdicts().values()) <= {"aborted", "pass"}
        assert [cell["verdict"] for cell in user(*arguments).cells] == ["pass"] * 18


def test_a_cache_on_another_file_system_than_uvs(user, lib):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        user.env["GPUMATRIX_CACHE_DIR"] = elsewhere
        assert user.run("repro.py", "--over", "lib").verdicts("lib") == {"1.0": "pass", "2.0": "pass"}


def test_two_runs_share_a_cache_and_a_results_folder(user, index):
    arguments = soak.publish(user, index, releases=4, tests=6)
    runs = [user.start(*arguments), user.start(*arguments)]
    first, second = (Ran(0, *run.communicate(timeout=600)).cells for run in runs)
    expected = [(cell["case"], cell["verdict"]) for cell in first]
    assert len(expected) == 24 and {verdict for _, verdict in expected} == {"pass", "reproduced", "failed"}
    for cells in (second, soak.stored(user, ".gpumatrix/results")):
        assert [(cell["case"], cell["verdict"]) for cell in cells] == expected


def test_a_torn_last_line_costs_only_its_own_cell(user, lib):
    user.run("repro.py", "--over", "lib")
    (path,) = user.folder.glob(".gpumatrix/results/*.jsonl")
    path.write_bytes(path.read_bytes()[:-40])
    cells = user.run("repro.py", "--over", "lib").cells
    assert sorted((cell["verdict"], cell["reused"]) for cell in cells) == [("pass", False), ("pass", True)]


def test_floods_of_output_and_of_memory_stay_in_their_cells(user):
    user.write(
        "test_floods.py",
        """
        import os, resource
        def test_a_gigabyte():
            for _ in range(1024):
                os.write(1, b"\\xff\\xfe" * 2**19)
        def test_invalid_text_in_a_crash():
            os.write(2, b"\\xff" * 2**20 + b"last words")
            os._exit(9)
        def test_invalid_text_in_an_error(): raise ValueError(os.fsdecode(b"\\xff") * 2**20)
        def test_memory():
            resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
            bytearray(2**31)
        def test_the_kernel_would_end_this_process_first():
            assert open("/proc/self/oom_score_adj").read() == "1000\\n"
        """,
    )
    ran = user.run("test_floods.py")
    assert {cell["test"]: (cell["verdict"], cell["category"]) for cell in ran.cells} == {
        "test_a_gigabyte": ("pass", None),
        "test_invalid_text_in_a_crash": ("crashed", "other"),
        "test_invalid_text_in_an_error": ("failed", "other"),
        "test_memory": ("failed", "oom"),
        "test_the_kernel_would_end_this_process_first": ("pass", None),
    }
    assert "last words" in ran.out and len(ran.out) < 50_000
