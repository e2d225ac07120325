"""Who may run now: so many cells at once, GPUs shared while their memory allows, and now and then one cell alone."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gpumatrix.execute.process import Interrupted
from gpumatrix.machine.gpus import free_memory
from gpumatrix.model.errors import CannotRun
from gpumatrix.model.job import Gpu, Job
from gpumatrix.model.words import Verdict

# A CUDA context and a tiny model fit with room to spare. A cell that needs more is run again alone.
MEMORY_PER_CELL = 4 << 30


class Slots:
    def __init__(self, count: int, gpus: Sequence[Gpu], stopping: threading.Event) -> None:
        self.count = count
        self._gpus = list(gpus)
        self._stopping = stopping
        self._changed = threading.Condition()
        self._running = 0
        self._alone = False
        self._waiting_for_all = 0  # nobody else starts meanwhile, or they would wait for ever
        self._users: Counter[Gpu] = Counter()
        self._whole: set[Gpu] = set()
        self._room: dict[Gpu, int] = {}

    @contextmanager
    def taken(self, job: Job, *, alone: bool = False) -> Iterator[list[Gpu]]:
        need = job.target.header.gpu_need if job.target.header else None
        count = 0 if job.gpu is None else need.count if need else 1
        has_priority = alone or count > 1
        with self._changed:
            self._waiting_for_all += has_priority
            try:
                while (gpus := self._free_for(job, count, alone, has_priority)) is None:
                    self._changed.wait(0.5)  # memory that others hold comes free without a signal
                    if self._stopping.is_set():
                        raise Interrupted
            finally:
                self._waiting_for_all -= has_priority
                self._changed.notify_all()
            self._running += 1
            self._alone = alone
            self._users.update(gpus)
            self._whole |= set(gpus) if count > 1 else set()
        try:
            yield gpus
        finally:
            with self._changed:
                self._running -= 1
                self._alone = False
                self._users.subtract(gpus)
                self._whole -= set(gpus)
                self._changed.notify_all()

    def still_answers(self, gpu: Gpu) -> bool:
        return gpu in self._gpus and self._free_memory(gpu) is not None

    def _free_for(self, job: Job, count: int, alone: bool, has_priority: bool) -> list[Gpu] | None:
        if self._alone or self._running >= (1 if alone else self.count) or (self._waiting_for_all and not has_priority):
            return None
        of_its_kind = sorted(
            (gpu for gpu in self._gpus if count and gpu.name == job.device), key=self._users.__getitem__
        )
        usable = [gpu for gpu in of_its_kind if self._has_room(gpu, whole=count > 1)]
        if sum(gpu in self._gpus for gpu in of_its_kind) < count:
            raise CannotRun(Verdict.ABORTED, f"the GPU ({job.device}) has stopped answering")
        return usable[:count] if len(usable) >= count else None

    def _has_room(self, gpu: Gpu, *, whole: bool) -> bool:
        if gpu in self._whole or (whole and self._users[gpu]) or (free := self._free_memory(gpu)) is None:
            return False
        if not self._users[gpu]:
            # Cells that have just started hold nothing yet, so what was free before the first of them counts too.
            self._room[gpu] = free // MEMORY_PER_CELL
            return True
        return self._users[gpu] < self._room[gpu] and free >= MEMORY_PER_CELL

    def _free_memory(self, gpu: Gpu) -> int | None:
        free = free_memory(gpu)
        if free is None:
            self._gpus = [other for other in self._gpus if other != gpu]
        return free
