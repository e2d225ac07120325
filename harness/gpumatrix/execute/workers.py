"""Live workers: starting one for a cell, or handing the cell to one that has already collected its file."""

import os
import threading
from collections.abc import Hashable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from gpumatrix.execute.parents import Parent, Parents
from gpumatrix.execute.process import WORKER, Launch, Worker, new_interpreter
from gpumatrix.execute.scratch import Scratch, scratch
from gpumatrix.execute.sharing import Shared
from gpumatrix.execute.task import Conditions, Task, environment_variables, instructions, surroundings
from gpumatrix.machine.host import cores
from gpumatrix.machine.paths import cache_dir
from gpumatrix.model.job import Gpu


@dataclass(eq=False)
class Started:
    key: Hashable
    worker: Worker
    scratch: Scratch
    held: ExitStack
    parent: Parent | None


class Workers:
    def __init__(self, conditions: Conditions, jobs: int, stopping: threading.Event) -> None:
        self._conditions, self._jobs, self._stopping = conditions, jobs, stopping
        self._parents = Parents()
        self._idle: list[Started] = []
        self._busy: set[Started] = set()
        self._changing = threading.Lock()

    def begin(self, task: Task, gpus: list[Gpu], shared: Shared) -> Started:
        builder = task.builder and task.builder.folder
        where = task.environment.folder, task.environment.made, builder, tuple(gpus)
        key = task.job.target, where, shared.level
        with self._changing:
            started = next((one for one in self._idle if one.key == key), None)
            self._idle = [one for one in self._idle if one is not started]
        if started:
            started.scratch.report.unlink(missing_ok=True)
            with suppress(OSError):  # it has died, which waiting for it shows
                started.worker.requests.send({"test": task.test, "done": task.done, **shared.imports})
        started = started or self._start(key, task, gpus, shared)
        with self._changing:
            self._busy.add(started)
        return started

    def end(self, started: Started) -> None:
        with self._changing:
            self._busy.remove(started)
            if started.worker.is_alive:
                started.scratch.suspicion.unlink(missing_ok=True)
                self._idle.append(started)
                surplus = self._idle.pop(0) if len(self._idle) > self._jobs + 1 else None
            else:
                surplus = started
        if surplus:
            surplus.held.close()

    def any_under_suspicion(self) -> bool:
        with self._changing:
            return any(os.path.lexists(started.scratch.suspicion) for started in self._busy)

    def release(self) -> None:
        """Ends all that are idle."""
        with self._changing:
            idle, self._idle = self._idle, []
        for started in idle:
            started.held.close()
        self._parents.release()

    def _start(self, key: Hashable, task: Task, gpus: list[Gpu], shared: Shared) -> Started:
        with ExitStack() as held:
            parent = self._parent(held, task, gpus, shared) if shared.preload else None
            own = self._scratch(held, task, parent)
            told = instructions(task, self._conditions, own) | {"serve": shared.level > 0, **shared.imports}
            worker = Worker(parent.launch if parent else self._fresh(task, own, gpus, told), told, self._stopping)
            held.callback(worker.close)
            return Started(key, worker, own, held.pop_all(), parent)

    def _parent(self, held: ExitStack, task: Task, gpus: list[Gpu], shared: Shared) -> Parent | None:
        def start(its_held: ExitStack) -> Worker:
            own = self._scratch(its_held, task, None)
            told = surroundings(task, own, own.mirror) | {"preload": shared.preload, "expected": shared.expected}
            told["cores"] = cores()
            return Worker(self._fresh(task, own, gpus, told), told, self._stopping)

        target, environment = task.job.target, task.environment
        interpreter = next(iter(environment.bytecode.values()))
        kind = (
            shared.preload,
            interpreter,
            target.is_script,
            target.in_corpus,
            tuple(gpus),
            task.builder and task.builder.folder,
        )
        limit = self._conditions.limit(target)
        return held.enter_context(self._parents.one_for(kind, environment, lambda: Parent(environment, start, limit)))

    def _scratch(self, held: ExitStack, task: Task, parent: Parent | None) -> Scratch:
        own = held.enter_context(scratch())
        worker_bytecode = cache_dir() / "bytecode" / "worker"
        worker_bytecode.mkdir(parents=True, exist_ok=True)
        inherited = parent.environment.bytecode if parent else {}
        own.share_bytecode({**inherited, **task.environment.bytecode, str(WORKER): str(worker_bytecode)})
        return own

    def _fresh(self, task: Task, own: Scratch, gpus: list[Gpu], told: Mapping[str, object]) -> Launch:
        variables = environment_variables(task, self._conditions, own, gpus, max(1, cores() // self._jobs))
        return new_interpreter(task.environment.python, variables, str(told["cwd"]))
