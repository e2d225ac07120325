"""From a failure to its environment, and to a case."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

REPORT = "https://example.invalid/issues/1"


@pytest.fixture(autouse=True)
def releases(user, index):
    index.add("dep", "1.0")
    index.add("dep", "2.0", date="2025-01-01")
    broken = "def work(n): raise ValueError(f'the \"mask\" should be of size (1, {n}), see /tmp/log')"
    index.add("lib", "1.0", broken, requires=["dep"])
    index.add("lib", "1.1", "def work(n): pass", requires=["dep"])
    user.write("repro.py", "import lib\nlib.work(8)\n")


def test_a_lock_rebuilds_the_failure_without_gpumatrix(user):
    printed = user("lock", "repro.py", "--with", "lib==1.0").out
    assert [line for line in printed.splitlines() if not line.startswith("#")] == ["dep==1.0", "lib==1.0"]
    user.write("requirements.txt", printed)
    here = {"cwd": user.folder, "env": user.env, "capture_output": True, "text": True}
    subprocess.run([find_uv_bin(), "venv", "--python", sys.executable, "env"], check=True, **here)
    subprocess.run([find_uv_bin(), "pip", "sync", "--python", "./env", "requirements.txt"], check=True, **here)
    assert "should be of size" in subprocess.run([user.folder / "env/bin/python", "repro.py"], **here).stderr
    many = user("lock", "repro.py", "--over", "lib")
    assert many.code == 2 and "2 combinations" in many.err and "lib 1.1" in many.err


def test_an_axis_takes_the_place_of_a_scripts_own_pin_but_not_of_its_range(user):
    for name, bound in (("pins.py", "==1.1"), ("bounds.py", ">=1.1")):
        user.write(name, f'# /// script\n# dependencies = ["lib{bound}"]\n# ///\nimport lib')
    assert "lib==1.0" in user("lock", "pins.py", "--with", "lib==1.0").out
    assert "it needs lib>=1.1" in user("lock", "bounds.py", "--with", "lib==1.0").err


def test_edits_made_in_a_shell_reach_no_other_environment(user):
    user.env["SHELL"] = "sh"
    typed = """
        python repro.py 2>/dev/null; echo before $?
        (echo; echo 'def work(n): pass') >> $VIRTUAL_ENV/lib/python*/site-packages/lib/__init__.py
        python repro.py; echo after $?
        exit 7
    """.replace("python*", f"python3.{sys.version_info.minor}")
    ran = user("shell", "repro.py", "--with", "lib==1.0", stdin=typed)
    assert (ran.out.split(), ran.code) == (["before", "1", "after", "0"], 7)
    again = user(
        "shell",
        "repro.py",
        "--with",
        "lib==1.0",
        "--",
        "python",
        "-c",
        "import lib; print(lib.work.__code__.co_argcount, lib.work.__code__.co_names)",
    )
    assert "ValueError" in again.out


def test_pytest_in_a_shell_has_the_cells_fixtures(user):
    user.write("test_mine.py", "def test_it(device): assert device == 'cpu'")
    ran = user("shell", "test_mine.py", "--with", "lib==1.0", "--", "python", "-m", "pytest", "test_mine.py")
    assert "1 passed" in ran.out


def test_a_script_becomes_a_case_that_reproduces_and_passes_once_fixed(user):
    user.write(
        "repro.py",
        '''
        #!/usr/bin/env python
        """The mask is too long."""
        import sys
        from os.path import *
        import lib

        PROMPT = """one
        two"""
        calls = 0

        def count():
            global calls
            calls += 1

        if __name__ == "__main__":
            count()
            assert (PROMPT, calls, basename("a/b")) == ("one\\ntwo", 1, "b")
            lib.work(int(sys.argv[1]))
            sys.exit(0)
        ''',
    )
    made = user("new", "long-mask", "--from", "repro.py", "--report", REPORT, "--with", "lib==1.0", "--", "8")
    assert made.code == 0, made.err
    case = (user.folder / "cases/lib/long_mask.py").read_text()
    assert '# dependencies = ["lib"]' in case and f'# report = "{REPORT}"' in case
    assert '# signatures = ["ValueError: the \\"mask\\" should be of size (*), see"]' in case
    assert user.run("cases/lib/long_mask.py", "--over", "lib").verdicts("lib") == {"1.0": "reproduced", "1.1": "pass"}


@pytest.mark.parametrize(
    ("source", "said"),
    [("import lib", "passes here"), ("assert 1 == 2", "no message"), ("import repro", "does not fail as it did")],
)
def test_no_case_is_left_behind_unless_it_reproduces(user, source, said):
    user.write("mine.py", source)
    ran = user("new", "mine", "--from", "mine.py", "--report", REPORT, "--with", "lib==1.0")
    assert ran.code == 2 and said in ran.err
    assert not (user.folder / "cases").exists()
