"""The steps of a run, in order."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.envs.disk import Download, downloads
from gpumatrix.envs.locker import Locker
from gpumatrix.execute.local import Executor
from gpumatrix.execute.task import Conditions
from gpumatrix.machine.host import cores
from gpumatrix.model.cell import Cell
from gpumatrix.model.errors import CannotRun, as_refusal
from gpumatrix.model.job import Job, Plan
from gpumatrix.model.words import RAN, UNEXPECTED, Isolation, Verdict
from gpumatrix.plan.builds import Devices
from gpumatrix.plan.releases import Catalog
from gpumatrix.results.merge import in_order, merge
from gpumatrix.results.store import Store, read_cells
from gpumatrix.run.listener import Listener
from gpumatrix.run.records import Work, not_run, reused
from gpumatrix.run.reuse import Earlier, reuse_key
from gpumatrix.run.schedule import Schedule


class Setup(Struct, frozen=True, kw_only=True):
    catalog: Catalog
    devices: Devices
    conditions: Conditions
    results: Path
    jobs: int
    force: bool = False
    isolation: Isolation = Isolation.FORK
    build_from_source: bool = False


class Prepared(Struct, frozen=True):
    """All that is known before anything is installed."""

    refused: list[Cell]
    answered: list[Work]
    pending: list[Work]
    downloads: list[Download]

    @property
    def reused(self) -> list[Cell]:
        return [cell for work in (*self.answered, *self.pending) for cell in work.done]


def prepare(plan: Plan, setup: Setup, listener: Listener) -> Prepared:
    locked = _lock(plan.jobs, setup, listener)
    answered, pending = _reuse([one for one in locked if isinstance(one, Work)], setup)
    locks = {work.lock.name: work.lock for work in pending}
    refused = [one for one in locked if isinstance(one, Cell)]
    return Prepared(refused, answered, pending, downloads(locks.values(), setup.catalog))


def run(plan: Plan, setup: Setup, listener: Listener) -> list[Cell]:
    store = Store(setup.results)
    prepared = prepare(plan, setup, listener)
    cells = prepared.reused
    listener.starting(
        jobs=len(prepared.pending) + len(prepared.refused),
        environments=len({work.lock.name for work in prepared.pending}),
        reused=len(cells),
        downloads=prepared.downloads,
    )

    def keep(cell: Cell) -> None:
        store.append(cell)
        cells.append(cell)
        listener.finished(cell)

    for cell in prepared.refused:
        keep(cell)
    Schedule(prepared.pending, Executor(setup.conditions, setup.jobs, setup.devices.gpus), keep, listener).run()
    return in_order(_without_outdated(cells))


def exit_code(cells: Iterable[Cell]) -> int:
    verdicts = {cell.verdict for cell in cells}
    if verdicts & UNEXPECTED:
        return 1
    return 3 if Verdict.ABORTED in verdicts or not verdicts & RAN else 0


def _lock(jobs: Sequence[Job], setup: Setup, listener: Listener) -> list[Work | Cell]:
    locker = Locker(setup.catalog, setup.devices, may_compile=setup.build_from_source)

    def lock(job: Job) -> Work | Cell:
        try:
            job = job if job.refusal else locker.settle(job)
            if job.refusal:
                return not_run(job, None, job.refusal, setup.conditions)
            locked = locker.lock(job)
        except (CannotRun, OSError) as trouble:
            return not_run(job, None, as_refusal(trouble), setup.conditions)
        return Work(job, locked, reuse_key(job, locked, setup.conditions))

    return _in_parallel(lock, jobs, listener)


def _in_parallel(lock: Callable[[Job], Work | Cell], jobs: Sequence[Job], listener: Listener) -> list[Work | Cell]:
    pool = ThreadPoolExecutor(min(16, cores() + 2))
    done: list[Work | Cell] = []
    try:
        for one in pool.map(lock, jobs):
            done.append(one)
            listener.resolving(len(done), len(jobs))
    finally:
        pool.shutdown(cancel_futures=True)
    return done


def _reuse(works: list[Work], setup: Setup) -> tuple[list[Work], list[Work]]:
    stored = read_cells([setup.results]) if setup.results.exists() and not setup.force else ()
    earlier = Earlier(stored, {work.key for work in works}, setup.isolation)
    answered: list[Work] = []
    pending: list[Work] = []
    for work in works:
        found = earlier.answers(work.key, work.job.target)
        (answered if found.is_whole else pending).append(
            replace(work, done=tuple(reused(cell, work) for cell in found.cells))
        )
    return answered, pending


def _without_outdated(cells: list[Cell]) -> list[Cell]:
    """A reused test may turn out, when the rest of its file is collected, to be there no longer."""
    current = {(cell.key, cell.test) for cell in merge(cells)}
    return [cell for cell in cells if not cell.reused or (cell.key, cell.test) in current]
