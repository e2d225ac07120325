"""Every way in which a cell can end, through real processes."""

import psutil
import pytest

HEADER = """
# /// script
# dependencies = ["lib"]
# [tool.gpumatrix]
# category = "dtype"
# signatures = ["query and * must have the same dtype"]
# ///
"""


def test_each_ending_of_a_test_gets_its_verdict_and_harms_no_other(user):
    user.write(
        "test_endings.py",
        """
        import ctypes, os, sys, time, unittest, pytest

        def test_segfault(): ctypes.string_at(0)
        def test_silent_exit(): os._exit(0)
        def test_pytest_exit(): pytest.exit("enough", returncode=0)
        def test_sys_exit(): sys.exit(0)
        def test_kills_its_supervisor(): os.kill(os.getppid(), 9); time.sleep(60)
        def test_fine(): pass
        def test_reads_stdin(): assert sys.stdin.read() == ""
        def test_wrong(): assert 1 + 1 == 3
        def test_skips(): pytest.skip("not today")

        @pytest.mark.xfail
        def test_xfail_that_fails(): raise ValueError("known")

        @pytest.mark.xfail(strict=True)
        def test_xfail_that_passes(): pass

        @pytest.fixture
        def leaky():
            yield
            raise OSError("in teardown")

        def test_bad_teardown(leaky): pass

        class TestOld(unittest.TestCase):
            def test_subtest(self):
                for number in (1, 2):
                    with self.subTest(number):
                        self.assertEqual(number, 2)
        """,
    )
    ran = user.run("test_endings.py")
    assert {case.partition("::")[2]: verdict for case, verdict in ran.verdicts().items()} == {
        "test_segfault": "crashed",
        "test_silent_exit": "crashed",
        "test_pytest_exit": "crashed",
        "test_sys_exit": "failed",
        "test_kills_its_supervisor": "crashed",
        "test_fine": "pass",
        "test_reads_stdin": "pass",
        "test_wrong": "failed",
        "test_skips": "skipped",
        "test_xfail_that_fails": "failed",
        "test_xfail_that_passes": "pass",
        "test_bad_teardown": "failed",
        "TestOld::test_subtest": "failed",
    }
    errors = {cell["test"]: cell["error"] for cell in ran.cells}
    assert errors["test_segfault"] == "killed by SIGSEGV"
    assert errors["test_skips"] == "not today"
    assert errors["test_fine"] is None
    assert ran.code == 1


def test_each_ending_of_a_script_gets_its_verdict(user):
    scripts = {
        "ends.py": ("print('done')", "pass"),
        "exits_0.py": ("import sys; sys.exit(0)", "pass"),
        "exits_3.py": ("import sys; sys.exit(3)", "failed"),
        "silent.py": ("import os; os._exit(0)", "crashed"),
        "dies_last.py": ("import atexit, os; atexit.register(os.abort)", "crashed"),
        "raises.py": ("raise KeyError('x')", "failed"),
        "forks.py": ("import os\nif os.fork() == 0: raise ValueError('only the child')\nos.wait()", "pass"),
        "noisy.py": ("import os\nfor _ in range(200): os.write(1, b'\\xff' * 2**20)", "pass"),
    }
    for name, (code, _) in scripts.items():
        user.write(name, code)
    assert user.run(*scripts).verdicts() == {name: verdict for name, (_, verdict) in scripts.items()}


def test_a_script_that_refuses_its_arguments_says_why(user):
    user.write("train.py", "import argparse\nargparse.ArgumentParser().parse_args()")
    assert user.run("train.py", "--", "-x").cells[0]["error"] == "SystemExit: 2 (unrecognized arguments: -x)"


def test_one_case_across_releases(user, index):
    index.add("lib", "1.0", "def attend(): pass")
    index.add("lib", "1.1", "def attend(): raise RuntimeError('query and key must have the same dtype')")
    index.add("lib", "1.2", "def attend(): raise RuntimeError('Attention mask should be of size (1, 2)')")
    index.add("lib", "1.3", "raise OSError('lib.so: undefined symbol: _ZN3c10')")
    index.add("lib", "1.4", "")
    index.add("lib", "1.5", requires=["lib-helper>=9"])
    index.add("lib-helper", "1.0")
    user.write("case.py", HEADER + "from lib import attend\ndef test_attend(): attend()")
    ran = user.run("case.py", "--over", "lib")
    assert {cell["packages"]["lib"]: (cell["verdict"], cell["category"]) for cell in ran.cells} == {
        "1.0": ("pass", None),
        "1.1": ("reproduced", "dtype"),
        "1.2": ("failed", "mask-size"),
        "1.3": ("unimportable", "abi"),
        "1.4": ("unimportable", "api"),
        "1.5": ("uninstallable", None),
    }


def test_a_signature_in_source_or_a_warning_is_not_a_reproduction(user, index):
    index.add("lib", "1.0")
    body = """
import warnings
def test_it():
    warnings.warn("query and key must have the same dtype")
    assert "query and key must have the same dtype" == ""
"""
    user.write("case.py", HEADER + body)
    assert user.run("case.py").verdicts() == {"case.py::test_it": "failed"}


def test_a_failure_that_does_not_repeat_is_flaky(user, tmp_path):
    marker = tmp_path / "tried"
    user.write("once.py", f"import os\nif not os.path.exists({str(marker)!r}): os.mkdir({str(marker)!r}); 1 / 0")
    ran = user.run("once.py")
    assert (ran.code, ran.verdicts()) == (1, {"once.py": "flaky"})


@pytest.mark.parametrize("ending", ["pass", "time.sleep(600)"])
def test_the_whole_process_tree_ends_with_the_cell(user, tmp_path, ending):
    ids = tmp_path / "ids"
    user.write(
        "parent.py",
        f"""
        import os, signal, time
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if os.fork() == 0:
            os.setsid()
            daemon = os.fork()
            if daemon == 0:
                time.sleep(600)
            with open({str(ids)!r}, "a") as file:
                print(daemon, file=file)
            os._exit(0)
        os.wait()
        {ending}
        """,
    )
    ran = user.run("parent.py", "--timeout", 60 if ending == "pass" else 4)
    assert ran.verdicts() == {"parent.py": "pass" if ending == "pass" else "timed-out"}
    daemons = [int(line) for line in ids.read_text().split()]
    assert daemons and not any(map(psutil.pid_exists, daemons))


def test_a_broken_conftest_is_judged_by_its_error(user, index):
    index.add("lib", "1.0", "raise ImportError('no such thing')")
    user.write("suite/conftest.py", "import lib")
    user.write("suite/test_a.py", "def test_a(): pass")
    (only,) = user.run("suite", "--with", "lib==1.0").cells
    assert (only["case"], only["verdict"], only["error"]) == ("test_a.py", "unimportable", "ImportError: no such thing")


@pytest.mark.parametrize(
    ("code", "missing"),
    [
        ("import lib, yaml", "pyyaml"),
        ("try: import yaml\nexcept ImportError: raise SystemExit('install it')", "pyyaml"),
        ("async def test_it(): pass", "pytest-asyncio"),
    ],
)
def test_a_missing_dependency_is_not_blamed_on_the_combination(user, index, code, missing):
    index.add("lib", "1.0")
    user.write("repro.py", code)
    ran = user.run("repro.py", "--with", "lib==1.0")
    assert (ran.code, list(ran.verdicts().values())) == (3, ["aborted"])
    assert f"--with {missing}" in ran.cells[0]["error"]


@pytest.mark.parametrize("opening", ["if True:", "def test_it():"])
def test_a_file_finds_beside_itself_what_it_wrote_to_the_working_folder(user, opening):
    user.write(
        "repro.py",
        f"""
        from pathlib import Path
        {opening}
            Path("out.txt").write_text("written")
            Path(__file__).with_name("out.txt").rename(Path(__file__).with_name("moved.txt"))
        """,
    )
    assert list(user.run("repro.py").verdicts().values()) == ["pass"]
    assert list(user.folder.glob("*.txt")) == []


def test_cells_read_the_working_folder_and_write_to_their_own(user):
    user.write("data/input.txt", "original")
    user.write(
        "test_files.py",
        """
        import os, pathlib, shutil, tempfile, pytest

        @pytest.mark.parametrize("number", range(3))
        def test_files(number):
            assert pathlib.Path("data/input.txt").read_text() == "original"
            assert os.listdir(tempfile.gettempdir()) == []
            pathlib.Path("data/input.txt").write_text("changed")
            tempfile.mkstemp()
            os.mkdir("output")
            shutil.rmtree("data")
        """,
    )
    assert set(user.run("test_files.py").verdicts().values()) == {"pass"}
    assert (user.folder / "data/input.txt").read_text() == "original"
    assert not (user.folder / "output").exists()
