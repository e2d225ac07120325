"""A real scheduler and real workers on 127.0.0.1. Each worker has a cache of its own."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack

import distributed
import pytest

from support.nvml import H100, T4, FakeGpus
from support.tiny_torch import add_torch
from support.user import User

LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Dask:
    def __init__(self, user, folder, stack):
        self._user, self._folder, self._stack = user, folder, stack
        self.workers = {}
        file = folder / "scheduler.json"
        self._start("scheduler", "--port", "0", "--scheduler-file", file, env=user.env)
        self._client = stack.enter_context(distributed.Client(scheduler_file=file, timeout=120, set_as_default=False))
        self.address = self._client.scheduler.address

    def add_workers(self, **gpus):
        for name, its in gpus.items():
            cache = self._folder / name / "cache"
            cache.mkdir(parents=True)
            (cache / "bytecode").symlink_to(self._folder / "cache/bytecode")
            own = User(cache.parent, self._user.env | {"GPUMATRIX_CACHE_DIR": str(cache), "GPUMATRIX_WORKER": name})
            if its:
                FakeGpus(own, *its, driver=f"58{len(self.workers)}.1")
            options = ("--no-nanny", "--nthreads", "1", "--resources", f"GPU={len(its)}")
            # Dask watches GPUs through NVML too, and asks more of it than the fake knows.
            env = own.env | {"DASK_DISTRIBUTED__DIAGNOSTICS__NVML": "False"}
            self.workers[name] = self._start("worker", self.address, *options, env=env)
        self._client.wait_for_workers(len(self.workers), timeout=120)

    def environments(self):
        return {name: len(list((self._folder / name).glob("cache/envs/[!.]*"))) for name in self.workers}

    def _start(self, role, *arguments, env):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOCAL, *map(str, arguments)]
        env = env | {"TMPDIR": str(self._folder)}  # what a killed worker leaves behind
        process = self._stack.enter_context(subprocess.Popen(command, env=env, cwd=self._folder))
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def dask(user, tmp_path):
    with ExitStack() as stack:
        yield Dask(user, tmp_path, stack)


def essentials(cells):
    return [[cell[name] for name in ("case", "packages", "environment", "verdict", "error")] for cell in cells]


def test_a_cluster_gives_the_cells_of_a_local_run_also_when_a_worker_is_killed(user, index, dask, tmp_path):
    dask.add_workers(one=[], two=[])
    for version in ("1.0", "1.1"):
        index.add("lib", version)
    user.write("data/limit.txt", "1.0")
    user.write("helper.py", "LIMIT = open('data/limit.txt').read()")
    hold, held = tmp_path / "hold", tmp_path / "held"
    user.write(
        "test_lib.py",
        f"""
        import os, time, helper, lib

        def test_limit(): assert lib.__version__ <= helper.LIMIT, "too new"

        def test_slow():
            if lib.__version__ == "1.1" and os.access({str(hold)!r}, os.F_OK):
                os.symlink(os.environ["VIRTUAL_ENV"], {str(held)!r})
                time.sleep(600)
        """,
    )
    arguments = ("test_lib.py", "--over", "lib")
    here = user.run(*arguments, "--results", "here")
    assert sorted(cell["verdict"] for cell in here.cells) == ["failed", "pass", "pass", "pass"]

    there = user.run(*arguments, "--results", "there", "--cluster", dask.address)
    assert (there.code, essentials(there.cells)) == (1, essentials(here.cells))
    assert dask.environments() == {"one": 1, "two": 1}
    assert all(cell["reused"] for cell in user.run(*arguments, "--results", "there", "--cluster", dask.address).cells)

    hold.touch()
    with user.start("run", "--json", *arguments, "--results", "killed", "--cluster", dask.address) as process:
        while not held.exists() and process.poll() is None:
            time.sleep(0.05)
        stored = user("report", "--json", "--results", "killed").cells
        assert dask.environments() == {"one": 1, "two": 1}
        hold.unlink()
        dask.workers[held.readlink().relative_to(tmp_path).parts[0]].kill()
        out, err = process.communicate(timeout=300)
    assert "failed" in [cell["verdict"] for cell in stored]
    assert "is lost" in err
    assert essentials(json.loads(out)["cells"]) == essentials(here.cells)


def test_workers_differ_in_gpus_and_lack_what_does_not_travel(user, index, dask):
    dask.add_workers(old=[T4], new=[H100])
    add_torch(index, "2.8.0")
    header = '# /// script\n# dependencies = ["torch"]\n# [tool.gpumatrix]\n# gpu = {}\n# ///\nimport torch\n'
    user.write("ampere.py", header.format('{ min-arch = "sm80" }'))
    user.write("pair.py", header.format("{ count = 2 }"))
    user.write("anywhere.py", "import torch")
    user.write("reads.py", "open('node_modules/data.txt')")
    user.write("node_modules/data.txt", "")
    arguments = ("--with", "torch==2.8.0", "--require-gpu", "--cluster", dask.address)
    ran = user.run("ampere.py", "pair.py", "anywhere.py", "reads.py", *arguments)
    assert ran.verdicts() == {"ampere.py": "pass", "anywhere.py": "pass", "pair.py": "skipped", "reads.py": "aborted"}
    drivers = {cell["case"]: (cell["device"], cell["driver"]) for cell in ran.cells}
    assert drivers["ampere.py"] == (H100["name"], "581.1")
    assert drivers["anywhere.py"] in [(H100["name"], "581.1"), (T4["name"], "580.1")]

    user.env["SOME_TOKEN"] = "only on this machine"
    (cell,) = user.run("anywhere.py", *arguments, "--pass-env", "SOME_TOKEN").cells
    assert (cell["verdict"], "SOME_TOKEN is not set" in cell["error"]) == ("aborted", True)
