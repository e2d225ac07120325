"""Runs one try of one cell on this machine."""

import shutil
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
from msgspec.structs import replace

from gpumatrix.envs import integrity, manifest
from gpumatrix.envs.install import made_sound
from gpumatrix.execute.scratch import Scratch
from gpumatrix.execute.sharing import Level, Shared, Sharing
from gpumatrix.execute.slots import Slots
from gpumatrix.execute.task import Conditions, Task
from gpumatrix.execute.workers import Started, Workers
from gpumatrix.model.job import Gpu
from gpumatrix.model.lock import Lock
from gpumatrix.model.outcome import Outcome, WorkerReport
from gpumatrix.model.words import Isolation

NEARLY_FULL = 1 << 20


class Try(msgspec.Struct, frozen=True):
    outcome: Outcome
    scratch: Scratch  # gone by now, but errors can still name it
    is_sound: bool  # its environment was undamaged to the end


class Executor:
    def __init__(self, conditions: Conditions, jobs: int, gpus: Sequence[Gpu], isolation: Isolation) -> None:
        self.conditions = conditions
        self.stopping = threading.Event()
        self.slots = Slots(jobs, gpus, self.stopping)
        self._forks = isolation is Isolation.FORK and sys.platform == "linux"
        self.sharing = Sharing(conditions)
        self._workers = Workers(conditions, jobs, self.stopping)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        """Ends the idle processes, which keep environments in use."""
        self._workers.release()

    def run(self, task: Task, lock: Lock, *, alone: bool = False, fresh: bool = False) -> Try:
        with self.slots.taken(task.job, alone=alone) as gpus:
            if not task.environment.made:  # someone else's, which is not ours to look over or to mend
                return self._try(task, gpus, Shared())
            current = manifest.read(Path(task.environment.folder))
            if current and (done := self._share(replace(task, environment=current), gpus, fresh=fresh)).is_sound:
                return done
        # Some cell wrote to installed files. Alone in a sound environment, this one can see no damage but its own.
        with self.slots.taken(task.job, alone=True) as gpus:
            self.release()
            done = self._try(replace(task, environment=made_sound(lock)), gpus, Shared())
            if not done.is_sound:
                made_sound(lock)
            return done

    def _share(self, task: Task, gpus: list[Gpu], *, fresh: bool) -> Try:
        while True:
            shared = self.sharing.most_for(task) if self._forks and not fresh else Shared()
            done = self._try(task, gpus, shared)
            report = done.outcome.report
            if report and report.finished and shared.level >= Level.TORCH:
                self.sharing.learn(task, report)
            if not (report and report.unshared and done.is_sound):
                return done
            task = replace(task, test=report.test or task.test)
            self.sharing.give_up(task, report.test, shared)

    def _try(self, task: Task, gpus: list[Gpu], shared: Shared) -> Try:
        limit = self.conditions.limit(task.job.target)
        began = time.monotonic()
        started = self._workers.begin(task, gpus, shared)
        try:
            ended = started.worker.wait(limit)
            seconds = time.monotonic() - began
            report = _read_report(started.scratch)
            forked = started.parent is not None or (report.forked if report else shared.level > Level.NOTHING)
            ended_well = ended.answer == 0 and report is not None and report.finished and not report.raised
            trouble = None if ended_well else self._trouble(gpus, started.scratch)
            outcome = Outcome(report, ended.answer, seconds, limit, ended.output, trouble, forked)
            return Try(outcome, started.scratch, self._is_sound(task, started, look_closely=not ended_well))
        finally:
            self._workers.end(started)

    def _is_sound(self, task: Task, started: Started, *, look_closely: bool) -> bool:
        look_closely = look_closely or self._workers.any_under_suspicion()
        used = [task.environment, *([started.parent.environment] if started.parent else [])]
        for environment in {one.folder: one for one in used if one.made}.values():
            if not integrity.is_current(environment):
                return False
            if look_closely and not integrity.is_intact(environment):
                integrity.condemn(environment)
                return False
        return True

    def _trouble(self, gpus: Sequence[Gpu], own: Scratch) -> str | None:
        if lost := next((gpu for gpu in gpus if not self.slots.still_answers(gpu)), None):
            return f"the GPU ({lost.name}) has stopped answering"
        is_full = shutil.disk_usage(own.folder.parent).free < NEARLY_FULL
        return "the disk for temporary files is full" if is_full else None


def _read_report(own: Scratch) -> WorkerReport | None:
    with suppress(OSError, IndexError, msgspec.DecodeError):
        last_whole_line = own.report.read_bytes().rsplit(b"\n", 2)[-2]
        return msgspec.json.decode(last_whole_line, type=WorkerReport)
    return None
