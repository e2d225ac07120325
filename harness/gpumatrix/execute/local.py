"""Runs one try of one cell on this machine."""

import shutil
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from gpumatrix.execute.process import WORKER, run_worker
from gpumatrix.execute.scratch import Scratch, scratch
from gpumatrix.execute.slots import Slots
from gpumatrix.execute.task import Conditions, Task, environment_variables, instructions
from gpumatrix.machine.host import cores
from gpumatrix.machine.paths import cache_dir
from gpumatrix.model.job import Gpu
from gpumatrix.model.outcome import Outcome, WorkerReport

NEARLY_FULL = 1 << 20


class Executor:
    def __init__(self, conditions: Conditions, jobs: int, gpus: Sequence[Gpu]) -> None:
        self.conditions = conditions
        self.stopping = threading.Event()
        self.slots = Slots(jobs, gpus, self.stopping)

    def run(self, task: Task, *, alone: bool = False) -> tuple[Outcome, Scratch]:
        """The scratch folder is gone by then; errors may still name it."""
        limit = self.conditions.limit(task.job.target)
        with self.slots.taken(task.job, alone=alone) as gpus, scratch() as own:
            worker_bytecode = cache_dir() / "worker-bytecode"
            worker_bytecode.mkdir(exist_ok=True)
            own.share_bytecode({**task.environment.bytecode, str(WORKER): str(worker_bytecode)})
            told = instructions(task, self.conditions, own)
            variables = environment_variables(task, self.conditions, own, gpus, max(1, cores() // self.slots.count))
            started = time.monotonic()
            ended = run_worker(task.environment.python, told, variables, limit, self.stopping)
            seconds = time.monotonic() - started
            report = _read_report(own)
            ended_well = ended.exit_code == 0 and report is not None and report.finished and not report.raised
            trouble = None if ended_well else self._trouble(gpus, own)
            return Outcome(report, ended.exit_code, seconds, limit, ended.output, trouble), own

    def _trouble(self, gpus: Sequence[Gpu], own: Scratch) -> str | None:
        if lost := next((gpu for gpu in gpus if not self.slots.still_answers(gpu)), None):
            return f"the GPU ({lost.name}) has stopped answering"
        return (
            "the disk for temporary files is full" if shutil.disk_usage(own.folder.parent).free < NEARLY_FULL else None
        )


def _read_report(own: Scratch) -> WorkerReport | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(own.report.read_bytes(), type=WorkerReport)
    return None
