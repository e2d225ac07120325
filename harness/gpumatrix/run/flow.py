"""The steps of a run, in order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.envs.downloads import Download, downloads
from gpumatrix.envs.locker import Locker
from gpumatrix.envs.uv import end_uv_until
from gpumatrix.execute.local import Executor
from gpumatrix.execute.task import Conditions
from gpumatrix.machine.host import cores
from gpumatrix.model.cell import Cell
from gpumatrix.model.errors import CannotRun, as_refusal
from gpumatrix.model.job import Job, Plan, Refusal
from gpumatrix.model.words import RAN, UNEXPECTED, Isolation, Verdict
from gpumatrix.plan.builds import Devices
from gpumatrix.plan.releases import Catalog
from gpumatrix.results.diff import LEFT_FOR_LATER
from gpumatrix.results.merge import in_order, merge
from gpumatrix.results.store import Store, read_cells
from gpumatrix.run.budget import has_passed, most_informative_first
from gpumatrix.run.listener import Listener
from gpumatrix.run.records import Work, not_run, reused
from gpumatrix.run.reuse import Earlier, reuse_key
from gpumatrix.run.schedule import Left, Schedule

if TYPE_CHECKING:
    from gpumatrix.run.cluster import Cluster

_OUT_OF_TIME = Refusal(Verdict.SKIPPED, LEFT_FOR_LATER)


class Setup(Struct, frozen=True, kw_only=True):
    catalog: Catalog
    devices: Devices
    conditions: Conditions
    results: Path
    jobs: int
    force: bool = False
    isolation: Isolation = Isolation.FORK
    build_from_source: bool = False
    baseline: Path | None = None  # its results are reused too
    deadline: float | None = None
    cluster: "Cluster | None" = None
    spare: bool = False

    def stored(self) -> Iterator[Cell]:
        return read_cells(folder for folder in {self.results, self.baseline} if folder and folder.exists())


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
    if setup.deadline:
        pending = most_informative_first(pending, setup.stored())
    locks = {} if setup.cluster else {work.lock.name: work.lock for work in pending}
    refused = [one for one in locked if isinstance(one, Cell)]
    return Prepared(refused, answered, pending, downloads(locks.values(), setup.catalog))


def run(plan: Plan, setup: Setup, listener: Listener) -> list[Cell]:
    store = Store(setup.results)
    prepared = prepare(plan, setup, listener)
    cells = [replace(cell, spare=setup.spare) for cell in prepared.reused]
    if setup.baseline:
        _copy_from_baseline(cells, store)
    listener.starting(
        jobs=len(prepared.pending) + len(prepared.refused),
        environments=len({work.lock.name for work in prepared.pending}),
        reused=len(cells),
        downloads=prepared.downloads,
    )

    def keep(cell: Cell) -> None:
        is_left = cell.error == LEFT_FOR_LATER
        if not (is_left and setup.spare):
            cells.append(replace(cell, spare=setup.spare))
            store.append(cells[-1])
        if not is_left:
            listener.finished(cell)

    for cell in prepared.refused:
        keep(cell)
    for work, test in _execute(prepared.pending, setup, keep, listener):
        keep(not_run(work.job, work.lock, _OUT_OF_TIME, setup.conditions, test))
    return in_order(_without_outdated(cells))


def exit_code(cells: Iterable[Cell]) -> int:
    verdicts = {cell.verdict for cell in cells}
    if verdicts & UNEXPECTED:
        return 1
    return 3 if Verdict.ABORTED in verdicts or not verdicts & RAN else 0


def _execute(works: Sequence[Work], setup: Setup, keep: Callable[[Cell], None], listener: Listener) -> list[Left]:
    if setup.cluster:
        return setup.cluster.run(works, keep, listener, setup.deadline)
    with Executor(setup.conditions, setup.jobs, setup.devices.gpus, setup.isolation) as executor:
        return Schedule(works, executor, keep, listener).run(setup.deadline)


def _copy_from_baseline(cells: Sequence[Cell], store: Store) -> None:
    """So that the results alone say how everything stands."""
    held = {(record.key, record.test, record.time) for record in read_cells([store.folder])}
    for cell in cells:
        if (cell.key, cell.test, cell.time) not in held:
            store.append(replace(cell, reused=False))


def _lock(jobs: Sequence[Job], setup: Setup, listener: Listener) -> list[Work | Cell]:
    locker = Locker(setup.catalog, setup.devices, may_compile=setup.build_from_source)

    def lock(job: Job) -> Work | Cell:
        if has_passed(setup.deadline):
            return not_run(job, None, job.refusal or _OUT_OF_TIME, setup.conditions)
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
    locking = [pool.submit(lock, job) for job in jobs]
    try:
        for one in locking:
            done.append(one.result())
            listener.resolving(len(done), len(jobs))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        end_uv_until(locking)
    return done


def _reuse(works: list[Work], setup: Setup) -> tuple[list[Work], list[Work]]:
    # A key holds the driver, the Python and the variables of the machine that runs the cell.
    keys = setup.cluster.survey(works, setup) if setup.cluster else [[work.key] for work in works]
    earlier = Earlier(() if setup.force else setup.stored(), {key for its in keys for key in its}, setup.isolation)
    answered: list[Work] = []
    pending: list[Work] = []
    for work, its in zip(works, keys, strict=True):
        found = max(
            (earlier.answers(key, work.job.target) for key in its or [work.key]), key=lambda one: len(one.cells)
        )
        (answered if found.is_whole else pending).append(
            replace(work, done=tuple(reused(cell, work) for cell in found.cells))
        )
    return answered, pending


def _without_outdated(cells: list[Cell]) -> list[Cell]:
    """A reused test may turn out, when the rest of its file is collected, to be there no longer."""
    current = {(cell.key, cell.test) for cell in merge(cells)}
    return [cell for cell in cells if not cell.reused or (cell.key, cell.test) in current]
