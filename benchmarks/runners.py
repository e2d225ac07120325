"""nox, tox and gpumatrix, each set up in a folder of its own to run one workload at its best."""

import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from gpumatrix.envs import pythons
from gpumatrix.machine.host import cores

# One interpreter for all three, which the workloads' torch releases have wheels for.
PYTHON = pythons.obtain(next(pythons.candidates(None, ">=3.10,<3.13"))).path
NOXFILE = """
import pathlib, nox

@nox.session(python={python!r}, venv_backend="uv", allow_parallel=True)
@nox.parametrize("pins", sorted(path.name for path in pathlib.Path().glob("*.txt")))
def test(session, pins):
    session.install("--no-deps", "-r", pins)
    session.run("pytest", "-q", "test_workload.py")
"""
TOX_INI = """
[tox]
env_list = {names}
no_package = true

[testenv]
base_python = {python}
deps = -r {{env_name}}.txt
pass_env = OMP_NUM_THREADS, SSL_*
parallel_show_output = true
commands = pytest -q test_workload.py
"""


@dataclass(frozen=True)
class Workload:
    file: Path
    tests: int
    axes: dict[str, list[str]]
    options: tuple[str, ...] = ()  # of gpumatrix, for its runs and for the peers' locks

    @property
    def combinations(self) -> list[tuple[str, ...]]:
        return list(product(*([f"--with={name}=={one}" for one in its] for name, its in self.axes.items())))


class Runner:
    name: str
    first: list[str]
    forced: list[str]
    unchanged: list[str]

    def __init__(self, workload: Workload, folder: Path) -> None:
        self.workload, self.folder = workload, folder / self.name
        self.state = folder / f"{self.name}-state"  # all that it keeps between runs, but for uv's downloads
        self.variables = {**os.environ, "OMP_NUM_THREADS": "1", "GPUMATRIX_CACHE_DIR": str(self.state / "cache")}
        self.variables.pop("PYTHONDONTWRITEBYTECODE", None)
        self.folder.mkdir()
        shutil.copy(workload.file, self.folder / "test_workload.py")

    def forget(self) -> None:
        for kept in (self.state, self.folder / "__pycache__"):
            shutil.rmtree(kept, ignore_errors=True)
        os.sync()

    def timed(self, command: list[str]) -> float:
        began = time.perf_counter()
        said = self.call(command)
        seconds = time.perf_counter() - began
        expected = self.workload.tests * len(self.workload.combinations)
        if self.passes(said) != expected:
            raise SystemExit(f"{self.name} did not pass {expected} tests:\n{said}")
        return seconds

    def call(self, command: list[str]) -> str:
        done = subprocess.run(command, cwd=self.folder, env=self.variables, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout + done.stderr

    def passes(self, said: str) -> int:
        return sum(map(int, re.findall(r"(\d+) passed", said)))

    def take_pins(self, locks: list[str]) -> None:
        for number, lock in enumerate(locks):
            (self.folder / f"env{number}.txt").write_text(lock)


class Nox(Runner):
    name = "nox"

    def __init__(self, workload: Workload, folder: Path, locks: list[str]) -> None:
        super().__init__(workload, folder)
        self.take_pins(locks)
        (self.folder / "noxfile.py").write_text(NOXFILE.format(python=PYTHON))
        self.first = ["nox", f"--parallel={cores()}", f"--envdir={self.state}"]
        self.forced = self.unchanged = [*self.first, "-R"]


class Tox(Runner):
    name = "tox"

    def __init__(self, workload: Workload, folder: Path, locks: list[str]) -> None:
        super().__init__(workload, folder)
        self.take_pins(locks)
        names = ",".join(f"env{number}" for number in range(len(locks)))
        (self.folder / "tox.ini").write_text(TOX_INI.format(names=names, python=PYTHON))
        self.first = self.forced = self.unchanged = ["tox", "p", f"--parallel={cores()}", f"--workdir={self.state}"]


class Gpumatrix(Runner):
    name = "gpumatrix"

    def __init__(self, workload: Workload, folder: Path) -> None:
        super().__init__(workload, folder)
        pins = dict.fromkeys(pin for combination in workload.combinations for pin in combination)
        self._question = ["test_workload.py", "--device=cpu", f"--python={PYTHON}", *workload.options]
        self.first = ["gpumatrix", "run", *self._question, *pins, f"--results={self.state}/results"]
        self.forced, self.unchanged = [*self.first, "--force"], self.first

    def passes(self, said: str) -> int:
        return sum(map(int, re.findall(r"(?m)^\d+ cells.*: (\d+) pass$", said)))

    def locks(self) -> list[str]:
        """The peers install exactly these, and so are spared resolving."""
        command = ["gpumatrix", "lock", *self._question]
        options = {"cwd": self.folder, "env": self.variables, "text": True}
        return [subprocess.check_output([*command, *pins], **options) for pins in self.workload.combinations]
