"""Runs one try of one cell on this machine, sharing as much start-up as cannot change its outcome."""

import shutil
import sys
import threading
import time
from collections.abc import Hashable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import msgspec

from gpumatrix.execute.ahead import Ahead
from gpumatrix.execute.parents import Parent, Parents
from gpumatrix.execute.prelude import Prelude, prelude_of
from gpumatrix.execute.process import WORKER, Launch, Worker, new_interpreter
from gpumatrix.execute.scratch import Scratch, scratch
from gpumatrix.execute.slots import Slots
from gpumatrix.execute.task import Conditions, Task, conftests, environment_variables, instructions, surroundings
from gpumatrix.machine.host import cores
from gpumatrix.machine.paths import cache_dir
from gpumatrix.model.job import Gpu
from gpumatrix.model.outcome import Outcome, WorkerReport
from gpumatrix.model.words import Isolation
from gpumatrix.worker.hidden import DYNAMO

NEARLY_FULL = 1 << 20


class Sharing(IntEnum):
    """Each includes those before it. A cell that gives one up is tried with the one before."""

    NOTHING = 0
    COLLECTION = 1  # a file is collected once, and each test is a fork
    TORCH = 2  # in a fork of a process that has imported torch
    AHEAD = 3  # and what its tests import as they run is imported before they are forked


@dataclass
class _Started:
    key: Hashable
    worker: Worker
    scratch: Scratch
    held: ExitStack
    has_parent: bool


class Executor:
    def __init__(
        self, conditions: Conditions, jobs: int, gpus: Sequence[Gpu], isolation: Isolation = Isolation.FRESH
    ) -> None:
        self.conditions = conditions
        self.stopping = threading.Event()
        self.slots = Slots(jobs, gpus, self.stopping)
        self._forks = isolation is Isolation.FORK and sys.platform == "linux"
        self._parents = Parents()
        self._ahead = Ahead()
        self._given_up: dict[tuple[str, str | None], Sharing] = {}
        self._idle: list[_Started] = []
        self._changing = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for started in self._idle:
            started.held.close()
        self._parents.close()

    def run(self, task: Task, *, alone: bool = False, fresh: bool = False) -> tuple[Outcome, Scratch]:
        """The scratch folder may be gone by then; errors can still name it."""
        target = task.job.target
        prelude = prelude_of(target, conftests(target, self.conditions), task.environment.modules)
        with self.slots.taken(task.job, alone=alone) as gpus:
            while True:
                sharing = Sharing.NOTHING if fresh else self._most_sharing(task, prelude)
                outcome, own = self._try(task, gpus, prelude, sharing)
                if not (outcome.report and outcome.report.unshared):
                    return outcome, own
                task = msgspec.structs.replace(task, test=outcome.report.test or task.test)
                self._given_up[target.path, outcome.report.test] = Sharing(max(sharing - 1, 0))

    def _most_sharing(self, task: Task, prelude: Prelude) -> Sharing:
        if not self._forks or not prelude.libraries:
            return Sharing.NOTHING
        most = Sharing.AHEAD if prelude.may_import_ahead else Sharing.TORCH
        return min(most, *(self._given_up.get((task.job.target.path, test), most) for test in (None, task.test)))

    def _try(self, task: Task, gpus: list[Gpu], prelude: Prelude, sharing: Sharing) -> tuple[Outcome, Scratch]:
        target = task.job.target
        limit = self.conditions.limit(target)
        key = target, task.environment.folder, task.builder and task.builder.folder, tuple(gpus), sharing
        began = time.monotonic()
        started = self._resume(key, task, sharing) or self._start(key, task, gpus, prelude, sharing)
        with ExitStack() as ending:
            ending.push(started.held)
            ended = started.worker.wait(limit)
            report = _read_report(started.scratch)
            forked = started.has_parent or (report.forked if report else sharing > Sharing.NOTHING)
            ended_well = ended.answer == 0 and report is not None and report.finished and not report.raised
            trouble = None if ended_well else self._trouble(gpus, started.scratch)
            if report and report.finished and sharing is Sharing.AHEAD:
                self._ahead.learn(target, report.lazy_imports)
            if started.worker.is_alive:
                ending.pop_all()
                self._rest(started)
        outcome = Outcome(report, ended.answer, time.monotonic() - began, limit, ended.output, trouble, forked)
        return outcome, started.scratch

    def _resume(self, key: Hashable, task: Task, sharing: Sharing) -> _Started | None:
        with self._changing:
            started = next((one for one in self._idle if one.key == key), None)
            if started is None:
                return None
            self._idle.remove(started)
        started.scratch.report.unlink(missing_ok=True)
        ahead = self._ahead.of(task.job.target) if sharing is Sharing.AHEAD else ()
        with suppress(OSError):  # it has died, which waiting for it shows
            started.worker.requests.send({"test": task.test, "done": task.done, "ahead": ahead})
        return started

    def _rest(self, started: _Started) -> None:
        with self._changing:
            self._idle.append(started)
            surplus = self._idle.pop(0) if len(self._idle) > self.slots.count + 1 else None
        if surplus:
            surplus.held.close()

    def _start(self, key: Hashable, task: Task, gpus: list[Gpu], prelude: Prelude, sharing: Sharing) -> _Started:
        ahead = self._ahead.of(task.job.target) if sharing is Sharing.AHEAD else ()
        with ExitStack() as held:
            parent = None
            if sharing >= Sharing.TORCH and prelude.through_torch:
                preload = (*prelude.through_torch, *([DYNAMO] if DYNAMO in ahead else []))
                parent = self._parent(held, task, gpus, preload)
            own = self._scratch(held, task, parent)
            told = instructions(task, self.conditions, own) | {"serve": sharing > Sharing.NOTHING, "ahead": ahead}
            worker = Worker(parent.launch if parent else self._fresh(task, own, gpus, told), told, self.stopping)
            held.callback(worker.close)
            return _Started(key, worker, own, held.pop_all(), parent is not None)

    def _parent(self, held: ExitStack, task: Task, gpus: list[Gpu], preload: tuple[str, ...]) -> Parent | None:
        def start(its_held: ExitStack) -> Worker:
            own = self._scratch(its_held, task, None)
            told = surroundings(task, own, own.mirror) | {"preload": preload}
            return Worker(self._fresh(task, own, gpus, told), told, self.stopping)

        target, environment = task.job.target, task.environment
        interpreter = next(iter(environment.bytecode.values()))
        kind = (
            preload,
            interpreter,
            target.is_script,
            target.in_corpus,
            tuple(gpus),
            task.builder and task.builder.folder,
        )
        limit = self.conditions.limit(target)
        return held.enter_context(self._parents.one_for(kind, environment, lambda: Parent(environment, start, limit)))

    def _scratch(self, held: ExitStack, task: Task, parent: Parent | None) -> Scratch:
        own = held.enter_context(scratch())
        worker_bytecode = cache_dir() / "bytecode" / "worker"
        worker_bytecode.mkdir(parents=True, exist_ok=True)
        inherited = parent.environment.bytecode if parent else {}
        own.share_bytecode({**inherited, **task.environment.bytecode, str(WORKER): str(worker_bytecode)})
        return own

    def _fresh(self, task: Task, own: Scratch, gpus: list[Gpu], told: Mapping[str, object]) -> Launch:
        variables = environment_variables(task, self.conditions, own, gpus, max(1, cores() // self.slots.count))
        return new_interpreter(task.environment.python, variables, str(told["cwd"]))

    def _trouble(self, gpus: Sequence[Gpu], own: Scratch) -> str | None:
        if lost := next((gpu for gpu in gpus if not self.slots.still_answers(gpu)), None):
            return f"the GPU ({lost.name}) has stopped answering"
        is_full = shutil.disk_usage(own.folder.parent).free < NEARLY_FULL
        return "the disk for temporary files is full" if is_full else None


def _read_report(own: Scratch) -> WorkerReport | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(own.report.read_bytes(), type=WorkerReport)
    return None
