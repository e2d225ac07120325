"""Runs cases in an environment that someone else made, without writing to it."""

import shlex
import shutil
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

from gpumatrix.advise.live import Live
from gpumatrix.envs.uv import UvFailed, uv
from gpumatrix.execute.local import Executor
from gpumatrix.execute.task import Conditions, Task
from gpumatrix.machine.host import cores, platform_name
from gpumatrix.machine.paths import cache_dir
from gpumatrix.model.cell import Cell
from gpumatrix.model.digest import digest
from gpumatrix.model.errors import UsageError
from gpumatrix.model.job import Combination, Gpu, Job
from gpumatrix.model.lock import CutOff, Environment, Interpreter, Lock, Locked
from gpumatrix.model.names import version_order
from gpumatrix.model.target import Target
from gpumatrix.model.words import Isolation
from gpumatrix.plan.builds import Devices, place
from gpumatrix.run.listener import Listener
from gpumatrix.run.one_cell import run_cell
from gpumatrix.run.records import Work, not_run


def run_in_place(cases: Sequence[Target], live: Live, gpus: Sequence[Gpu], listener: Listener) -> list[Cell]:
    """`gpus` are those that its torch can use."""
    inventory = live.inventory
    if version_order(inventory.python) < version_order("3.9"):
        raise UsageError(f"{live.python} is Python {inventory.python}, and cases need 3.9 or newer")
    packages = {name: Locked(value) for name, value in inventory.versions.items()}
    lock = Lock(Interpreter(live.python, inventory.python, inventory.folders[0]), platform_name(), packages, CutOff())
    conditions = Conditions(str(Path.cwd()))
    executor = Executor(conditions, cores(), gpus, Isolation.FRESH)

    def run_case(case: Target) -> list[Cell]:
        job = place(Job(case, Combination(requirements=case.dependencies)), None, Devices(tuple(gpus)))
        if job.refusal:
            listener.finished(cell := not_run(job, lock, job.refusal, conditions))
            return [cell]
        work = Work(job, lock, digest(case.source_hash, lock.name))
        first = run_cell(work, Task(job, environment), executor)
        others = [test for test in first.tests if test != first.cell.test]
        listener.found_tests(len(others))
        cells = [first.cell, *(run_cell(work, Task(job, environment, test=test), executor).cell for test in others)]
        for cell in cells:
            listener.finished(cell)
        return cells

    with tempfile.TemporaryDirectory(prefix="gm-") as folder, ThreadPoolExecutor(cores()) as pool:
        environment = _front(live, Path(folder))
        listener.starting(jobs=len(cases), environments=0, reused=0, downloads=[])
        try:
            return list(chain.from_iterable(pool.map(run_case, cases)))
        finally:
            executor.stopping.set()
            pool.shutdown(cancel_futures=True)


def _front(live: Live, folder: Path) -> Environment:
    """Its interpreter behind a script that lends it pytest, with bytecode kept in our cache."""
    versions = live.inventory.versions
    (folder / "bin").mkdir()
    lent = f"PYTHONPATH={shlex.quote(str(folder / 'lent'))} " if _lend_pytest(live, folder / "lent") else ""
    script = folder / "bin/python"
    script.write_text(f'#!/bin/sh\n{lent}exec {shlex.quote(live.python)} "$@"\n', "utf-8")
    script.chmod(0o755)
    bytecode = {
        path: cache_dir() / "bytecode" / digest(live.python) / path.lstrip("/") for path in live.inventory.folders
    }
    for kept in bytecode.values():
        kept.mkdir(parents=True, exist_ok=True)
    modules = {name.replace("-", "_"): name for name in versions}
    cuda = live.build.cuda if live.build else None
    return Environment(str(folder), {path: str(kept) for path, kept in bytecode.items()}, versions, modules, cuda)


def _lend_pytest(live: Live, folder: Path) -> bool:
    if "pytest" in live.inventory.versions:
        return False
    try:
        uv("pip", "install", f"--python={live.python}", f"--target={folder}", "pytest")
    except UvFailed as failure:
        raise failure.explained(resolving=False) from None
    # The libraries under test must find the environment's own copies of what they share with pytest.
    for name in {"packaging", "pygments", "typing-extensions"} & set(live.inventory.versions):
        for path in folder.glob(name.replace("-", "_") + "*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return True
