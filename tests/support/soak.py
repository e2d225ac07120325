"""Kills a run again and again at random moments, and lets it finish."""

import os
import random
import signal
import subprocess
import time
from contextlib import suppress

import psutil

CASE = """
# /// script
# dependencies = ["lib"]
# [tool.gpumatrix]
# category = "dtype"
# signatures = ["known fault"]
# ///
import pytest, lib

@pytest.mark.parametrize("number", range({tests}))
def test_it(number):
    lib.work(number)
"""
LIBRARY = """
def work(number):
    if (number + {release}) % 5 == 0:
        raise TypeError(f"known fault {{number}}")
    assert number != {release}, "another fault"
"""


def publish(user, index, releases, tests):
    """Returns the arguments of a run."""
    for release in range(releases):
        index.add("lib", f"1.{release}", LIBRARY.format(release=release))
    user.write("case.py", CASE.format(tests=tests))
    return "run", "case.py", "--over", "lib", "--json"


def left_running(user, patience=20):
    """Whatever a run of this user started, and that has not ended in time."""
    deadline = time.monotonic() + patience
    while (found := list(_processes_of(user))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return found


def _processes_of(user):
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("GPUMATRIX_CACHE_DIR") == user.env["GPUMATRIX_CACHE_DIR"]:
                yield process.cmdline()


def disturb(user, arguments, kills, longest, seed):
    """Returns how many of the kills met a run that was still going."""
    draw, landed = random.Random(seed), 0
    for _ in range(kills):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with user.start(*arguments, start_new_session=True, **quiet) as run:
            delay, ending = draw.uniform(0.2, longest), draw.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
            send = draw.choice([os.kill, os.killpg])  # a terminal signals the whole group
            try:
                run.wait(delay)
            except subprocess.TimeoutExpired:
                send(run.pid, ending)
                landed += 1
        assert left_running(user) == []
    return landed


def stored(user, folder):
    cells = user("report", "--format", "json", "--results", folder).cells
    return [{key: cell[key] for key in ("case", "packages", "verdict", "category", "error")} for cell in cells]
