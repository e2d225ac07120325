"""Keeps the slots busy: installs the next environments while cells run in the earlier ones."""

import heapq
import itertools
import queue
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from gpumatrix.envs.install import environment
from gpumatrix.execute.local import Executor
from gpumatrix.execute.task import Task
from gpumatrix.model.cell import Cell
from gpumatrix.model.errors import CannotRun, as_refusal
from gpumatrix.model.job import Refusal
from gpumatrix.model.lock import Environment, Lock
from gpumatrix.run.listener import Listener
from gpumatrix.run.one_cell import Finished, run_cell
from gpumatrix.run.records import Work, not_run

T = TypeVar("T")
INSTALLERS = 2


@dataclass
class _Group:
    """The work of one environment."""

    position: int
    works: list[Work]
    held: ExitStack = field(default_factory=ExitStack)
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
        self._groups = [_Group(position, its) for position, its in enumerate(by_lock.values())]
        self._not_installed = deque(self._groups)
        self._ready: list[tuple[int, int, Work, Task]] = []  # a heap: earlier environments finish first
        self._arrival = itertools.count()
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._installing = self._running = self._open = 0
        self._executor, self._keep, self._listener = executor, keep, listener

    def run(self) -> None:
        with ExitStack() as stack:
            for group in self._groups:
                stack.push(group.held)
            pool = stack.enter_context(ThreadPoolExecutor(INSTALLERS + self._executor.slots.count))
            stack.callback(self._executor.stopping.set)
            while self._start_what_can(pool):
                self._events.get()()

    def _start_what_can(self, pool: ThreadPoolExecutor) -> bool:
        slots = self._executor.slots.count
        while self._ready and self._running < slots:
            position, _, work, task = heapq.heappop(self._ready)
            self._running += 1
            future = pool.submit(run_cell, work, task, self._executor)
            self._then(future, partial(self._cell_ended, self._groups[position], work, task))
        while self._not_installed and self._installing < INSTALLERS and self._open < slots + INSTALLERS:
            group = self._not_installed.popleft()
            self._installing += 1
            self._open += 1
            self._listener.installing(group.works[0].job, group.lock)
            self._then(pool.submit(_install, group), partial(self._installed, group))
        return bool(self._running or self._installing)

    def _then(self, future: Future[T], handle: Callable[[T], None]) -> None:
        future.add_done_callback(lambda done: self._events.put(lambda: handle(done.result())))

    def _installed(self, group: _Group, made: tuple[Environment, Environment | None] | Refusal) -> None:
        self._installing -= 1
        self._listener.installed(group.lock)
        for work in group.works:
            if isinstance(made, Refusal):
                self._keep(not_run(work.job, work.lock, made, self._executor.conditions))
            else:
                self._add(group, work, Task(work.job, *made, done=tuple(cell.test for cell in work.done if cell.test)))
        self._close_if_finished(group)

    def _cell_ended(self, group: _Group, work: Work, task: Task, finished: Finished) -> None:
        self._running -= 1
        group.unfinished -= 1
        if task.test is None:  # the first process also finds out which other tests there are
            others = [test for test in finished.tests if test != finished.cell.test and test not in task.done]
            self._listener.found_tests(len(others))
            for test in others:
                self._add(group, work, replace(task, test=test, done=()))
        self._keep(finished.cell)
        self._close_if_finished(group)

    def _add(self, group: _Group, work: Work, task: Task) -> None:
        group.unfinished += 1
        heapq.heappush(self._ready, (group.position, next(self._arrival), work, task))

    def _close_if_finished(self, group: _Group) -> None:
        if not group.unfinished:
            self._open -= 1
            group.held.close()


def _install(group: _Group) -> tuple[Environment, Environment | None] | Refusal:
    try:
        builder = group.held.enter_context(environment(group.lock.builder)) if group.lock.builder else None
        return group.held.enter_context(environment(group.lock)), builder
    except (CannotRun, OSError) as trouble:
        return as_refusal(trouble)
