"""Whether another process for a job pays: it must collect the file before it can run one of its tests."""

import time
from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import accumulate

from gpumatrix.execute.task import Task

SECONDS_TO_COLLECT = 1.5  # with transformers; a guess that is too high costs no more than this


class Pace:
    def __init__(self) -> None:
        self._processes: Counter[Hashable] = Counter()  # the most that each job has had
        self._began: dict[Hashable, float] = {}  # its latest cell
        self._quickest: dict[tuple[str, str], float] = {}  # by file and test, in any environment
        self._latest: dict[str, float] = {}  # by file

    def started(self, job: Hashable, running: int) -> None:
        self._began[job] = time.monotonic()
        self._processes[job] = max(self._processes[job], running)

    def ended(self, task: Task, seconds: float) -> None:
        if task.test:  # a job's first cell has none, and also had to collect the file
            key = task.job.target.path, task.test
            self._quickest[key] = min(self._quickest.get(key, seconds), seconds)
            self._latest[task.job.target.path] = seconds

    def is_worth_a_slot(self, job: Hashable, running: int, waiting: Iterable[Task]) -> bool:
        if not running or running < self._processes[job]:
            return True
        so_far = time.monotonic() - self._began[job]
        ends = accumulate((self._expected(task, so_far) for task in waiting), initial=so_far)
        return any(end > SECONDS_TO_COLLECT * running for end in ends)

    def _expected(self, task: Task, so_far: float) -> float:
        path = task.job.target.path
        return self._quickest.get((path, task.test or ""), max(self._latest.get(path, 0), so_far))
