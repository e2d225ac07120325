"""What a run tells whoever shows its progress. Every call comes from the thread that started the run."""

from collections.abc import Sequence

from gpumatrix.envs.downloads import Download
from gpumatrix.model.cell import Cell
from gpumatrix.model.job import Job
from gpumatrix.model.lock import Lock


class Listener:
    """Shows nothing."""

    def resolving(self, done: int, total: int) -> None: ...

    def starting(self, *, jobs: int, environments: int, reused: int, downloads: Sequence[Download]) -> None: ...

    def installing(self, job: Job, lock: Lock) -> None: ...

    def installed(self, lock: Lock) -> None: ...

    def found_tests(self, more: int) -> None: ...

    def notice(self, text: str) -> None: ...

    def finished(self, cell: Cell) -> None: ...
