"""Keeps the slots busy: installs the next environments while cells run in the earlier ones."""

import queue
from collections import Counter, deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import TypeVar

from msgspec.structs import replace

from gpumatrix.envs.budget import make_room
from gpumatrix.envs.install import environment
from gpumatrix.envs.uv import end_uv_until
from gpumatrix.execute.local import Executor
from gpumatrix.execute.parents import family
from gpumatrix.execute.task import Task
from gpumatrix.model.cell import Cell
from gpumatrix.model.errors import CannotRun, as_refusal
from gpumatrix.model.job import Refusal
from gpumatrix.model.lock import Environment, Lock
from gpumatrix.run.budget import has_passed
from gpumatrix.run.listener import Listener
from gpumatrix.run.one_cell import Finished, run_cell
from gpumatrix.run.pace import Pace
from gpumatrix.run.records import Work, not_run

T = TypeVar("T")
INSTALLERS = 2
LOOK_AHEAD = 16

Left = tuple[Work, str | None]  # a job, or one of its tests, that the deadline cut off


@dataclass(eq=False)
class _Group:
    """The work of one environment."""

    position: int
    works: list[Work]
    family: Hashable
    held: ExitStack = field(default_factory=ExitStack)
    made: Future[tuple[Environment, Environment | None] | Refusal] | None = None
    unfinished: int = 0

    @property
    def lock(self) -> Lock:
        return self.works[0].lock


class Schedule:
    """Everything but installing and running happens in the calling thread, one event at a time."""

    def __init__(
        self, works: Sequence[Work], executor: Executor, keep: Callable[[Cell], None], listener: Listener
    ) -> None:
        by_lock: dict[str, list[Work]] = {}
        for work in works:
            by_lock.setdefault(work.lock.name, []).append(work)
        self._groups = [_Group(at, its, family(its[0].lock.versions)) for at, its in enumerate(by_lock.values())]
        self._not_installed = deque(self._groups)
        self._ready: dict[tuple[int, int], deque[Task]] = {}  # by the positions of the environment and of the job
        self._running: Counter[tuple[int, int]] = Counter()
        self._pace = Pace()
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._left: dict[tuple[int, str | None], Left] = {(id(work), None): (work, None) for work in works}
        self._installing = 0
        self._open: Counter[Hashable] = Counter()  # environments being installed or in use, by family
        self._executor, self._keep, self._listener = executor, keep, listener

    def run(self, deadline: float | None = None) -> list[Left]:
        with ExitStack() as stack:
            for group in self._groups:
                stack.push(group.held)
            pool = stack.enter_context(ThreadPoolExecutor(INSTALLERS + self._executor.slots.count))
            stack.callback(self._stop)
            while not has_passed(deadline) and self._start_what_can(pool):
                with suppress(queue.Empty):
                    self._events.get(timeout=0.1)()  # time alone can make a job worth another process
        return list(self._left.values())

    def _stop(self) -> None:
        self._executor.stopping.set()
        end_uv_until([group.made for group in self._groups if group.made])

    def _start_what_can(self, pool: ThreadPoolExecutor) -> bool:
        slots = self._executor.slots.count
        while self._running.total() < slots and (worthy := list(filter(self._is_worth_a_slot, self._ready))):
            # Each slot keeps a warm process of its own, and none waits for a parent that another is starting.
            busy = Counter(self._groups[position].family for position, _ in self._running)
            place = min(worthy, key=lambda one: (one in self._running, busy[self._groups[one[0]].family], one))
            task = self._ready[place].popleft()
            if not self._ready[place]:
                del self._ready[place]
            self._running[place] += 1
            self._pace.started(place, self._running[place])
            group = self._groups[place[0]]
            future = pool.submit(run_cell, group.works[place[1]], task, self._executor)
            self._then(future, partial(self._cell_ended, group, place[1], task))
        while self._not_installed and self._installing < INSTALLERS and self._open.total() < slots + INSTALLERS:
            if not self._has_room_for(group := self._next_to_install()):
                break
            self._not_installed.remove(group)
            self._installing += 1
            self._open[group.family] += 1
            self._listener.installing(group.works[0].job, group.lock)
            group.made = pool.submit(install, group.lock, group.held)
            self._then(group.made, partial(self._installed, group))
        return bool(self._running or self._installing)

    def _is_worth_a_slot(self, place: tuple[int, int]) -> bool:
        return self._pace.is_worth_a_slot(place, self._running[place], self._ready[place])

    def _next_to_install(self) -> _Group:
        """Of the next few with one torch, one that lets another parent start, while there are slots for that."""
        first = self._not_installed[0]
        near = islice(self._not_installed, LOOK_AHEAD)
        alike = [one for one in near if one.lock.versions.get("torch") == first.lock.versions.get("torch")]
        if len({one.family for one in alike} & set(self._open)) > self._executor.slots.count:
            return first
        return min(alike, key=lambda one: self._open[one.family])

    def _has_room_for(self, group: _Group) -> bool:
        """On a tight disk the next environment waits until the earlier ones can go."""
        coming = [one.lock for one in self._groups if one.made and not one.made.done()]
        with suppress(OSError):  # the install will meet it too, and say so
            if not make_room([*coming, group.lock]):
                self._executor.release()
                return not self._open
        return True

    def _then(self, future: Future[T], handle: Callable[[T], None]) -> None:
        future.add_done_callback(lambda done: self._events.put(lambda: handle(done.result())))

    def _installed(self, group: _Group, made: tuple[Environment, Environment | None] | Refusal) -> None:
        self._installing -= 1
        self._listener.installed(group.lock)
        for number, work in enumerate(group.works):
            if isinstance(made, Refusal):
                del self._left[id(work), None]
                self._keep(not_run(work.job, work.lock, made, self._executor.conditions))
            else:
                self._add(group, number, Task(work.job, *made, done=tests_done(work)))
        self._close_if_finished(group)

    def _cell_ended(self, group: _Group, number: int, task: Task, finished: Finished) -> None:
        work = group.works[number]
        self._running -= Counter([(group.position, number)])
        group.unfinished -= 1
        self._pace.ended(task, finished.cell.seconds or 0)
        del self._left[id(work), task.test]
        others = tests_found(work, task.test, finished)
        self._listener.found_tests(len(others))
        for test in self._executor.sharing.in_order(task, others):
            self._add(group, number, replace(task, test=test, done=()))
        self._keep(finished.cell)
        self._close_if_finished(group)

    def _add(self, group: _Group, number: int, task: Task) -> None:
        work = group.works[number]
        group.unfinished += 1
        self._left[id(work), task.test] = work, task.test
        self._ready.setdefault((group.position, number), deque()).append(task)

    def _close_if_finished(self, group: _Group) -> None:
        if not group.unfinished:
            self._open -= Counter([group.family])
            group.held.close()


def tests_done(work: Work) -> tuple[str, ...]:
    return tuple(cell.test for cell in work.done if cell.test)


def tests_found(work: Work, asked_for: str | None, finished: Finished) -> list[str]:
    """A job's first process also finds out which other tests there are."""
    known = {finished.cell.test, *tests_done(work)}
    return [] if asked_for else [test for test in finished.tests if test not in known]


def install(lock: Lock, held: ExitStack) -> tuple[Environment, Environment | None] | Refusal:
    try:
        builder = held.enter_context(environment(lock.builder)) if lock.builder else None
        return held.enter_context(environment(lock)), builder
    except (CannotRun, OSError) as trouble:
        return as_refusal(trouble)
