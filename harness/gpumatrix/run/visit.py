"""A run's stay on a Dask worker. These functions are what the cluster's client submits."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from distributed import get_worker
from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.envs import pythons
from gpumatrix.envs.manifest import MANIFEST, folder_of
from gpumatrix.execute.local import Executor
from gpumatrix.execute.task import Conditions, Task
from gpumatrix.machine.gpus import find_gpus
from gpumatrix.machine.host import platform_name
from gpumatrix.machine.paths import CASES, PACKAGE
from gpumatrix.model.digest import digest
from gpumatrix.model.errors import CannotRun
from gpumatrix.model.job import Gpu, Job, Refusal
from gpumatrix.model.lock import Lock
from gpumatrix.model.names import version
from gpumatrix.model.words import Isolation, Verdict
from gpumatrix.plan.builds import Devices, place
from gpumatrix.run.luggage import Luggage, moved, moved_packages, moved_target, unpack
from gpumatrix.run.one_cell import Finished, run_cell
from gpumatrix.run.records import Work, not_run
from gpumatrix.run.reuse import reuse_key
from gpumatrix.run.schedule import install
from gpumatrix.worker.fingerprint import fingerprint

RESOURCE = "GPU"


class Brief(Struct, frozen=True):
    """All that a worker is told of a run."""

    name: str
    edition: str
    works: Sequence[Work]
    conditions: Conditions
    isolation: Isolation
    variables: tuple[str, ...]  # the names in --pass-env that are set; their values never travel
    luggage: Luggage


class Offer(Struct, frozen=True):
    """A worker's answer about one job."""

    key: str | None = None
    is_installed: bool = False
    obstacle: str | None = None


class _Visit:
    def __init__(self, brief: Brief) -> None:
        self.held = ExitStack()
        self.root = Path(self.held.enter_context(tempfile.TemporaryDirectory(prefix="gpumatrix-"))).resolve()
        unpack(brief.luggage, self.root)
        cwd = moved(brief.conditions.cwd, self.root)
        cwd.mkdir(parents=True, exist_ok=True)
        self.gpus = own_gpus()
        conditions, threads = replace(brief.conditions, cwd=str(cwd)), get_worker().state.nthreads
        self.executor = self.held.enter_context(Executor(conditions, threads, self.gpus, brief.isolation))
        self.held.callback(self.executor.stopping.set)
        self.works: dict[int, Work] = {}
        self.refusals: dict[str, Refusal] = {}  # an install that failed is not tried again for each cell


_VISITS: dict[str, _Visit] = {}


@cache
def edition() -> str:
    """Another harness or corpus could give other verdicts under the same keys."""
    files = [(root, path) for root in (PACKAGE, CASES) for path in root.rglob("*.py")]
    named = {str(path.relative_to(root)): fingerprint(str(path)) for root, path in files}
    return digest({name: held for name, held in named.items() if not name.startswith("data/")})


def own_gpus() -> list[Gpu]:
    return find_gpus()[: int(get_worker().state.total_resources.get(RESOURCE, 0))]


def arrive(brief: Brief) -> list[Offer]:
    if obstacle := _unfit(brief):
        return [Offer(obstacle=obstacle)] * len(brief.works)
    visit = _VISITS[brief.name] = _Visit(brief)
    offers = []
    for number, work in enumerate(brief.works):
        try:
            job, lock = _job_here(work.job, visit), _lock_here(work.lock, work.job, visit.root)
        except CannotRun as trouble:
            offers.append(Offer(obstacle=trouble.reason))
        else:
            visit.works[number] = Work(job, lock, reuse_key(job, lock, visit.executor.conditions))
            offers.append(Offer(visit.works[number].key, (folder_of(lock) / MANIFEST).exists()))
    return offers


def run_one(name: str, number: int, test: str | None, done: tuple[str, ...]) -> Finished:
    visit = _VISITS[name]
    work = visit.works[number]
    with ExitStack() as held:
        made = visit.refusals.get(work.lock.name) or install(work.lock, held)
        if not isinstance(made, Refusal):
            return run_cell(work, Task(work.job, *made, test=test, done=done), visit.executor)
    visit.refusals[work.lock.name] = made
    if any((origin or "").startswith("local") for origin in work.lock.origins.values()):
        made = replace(made, verdict=Verdict.ABORTED)  # its build may need what did not travel, such as .git
    return Finished(not_run(work.job, work.lock, made, visit.executor.conditions, test))


def leave(name: str) -> None:
    if visit := _VISITS.pop(name, None):
        visit.held.close()


def _unfit(brief: Brief) -> str | None:
    if brief.edition != edition():
        return "it has another version of gpumatrix or of its cases"
    unset = [name for name in brief.variables if name not in os.environ]
    return f"{unset[0]} is not set in its environment" if unset else None


def _job_here(job: Job, visit: _Visit) -> Job:
    """On this worker's GPU of that name, whose driver may be too old for the build."""
    if job.gpu:
        same = Devices(tuple(gpu for gpu in visit.gpus if gpu.name == job.device))
        asked = Job(job.target, replace(job.combination, cuda=job.build and job.build.cuda))
        placed = place(asked, job.build.torch if job.build else None, same)
        if placed.gpu is None:
            raise CannotRun(Verdict.ABORTED, f"it has no {job.device} that can run this")
        job = replace(job, gpu=placed.gpu)
    return replace(job, target=moved_target(job.target, visit.root))


def _lock_here(lock: Lock, job: Job, root: Path) -> Lock:
    if lock.platform != platform_name():
        raise CannotRun(Verdict.ABORTED, f"it is {platform_name()}, and the lock is for {lock.platform}")
    if any(package.borrowed for package in lock.packages.values()):
        raise CannotRun(Verdict.ABORTED, "`host` packages are those of the machine that started the run")
    named = job.combination.python
    wanted = named if named and version(named) else lock.interpreter.minor
    return replace(
        lock,
        interpreter=pythons.obtain(next(pythons.candidates(wanted, None))),
        packages=moved_packages(lock, root),
        builder=lock.builder and _lock_here(lock.builder, job, root),
    )
