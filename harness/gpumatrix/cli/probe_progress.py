"""A bisection's progress, on stderr. It runs in rounds, so there is no total to count towards."""

import sys
from collections.abc import Sequence
from typing import Any

from gpumatrix.cli.progress import describe_combination, describe_downloads
from gpumatrix.envs.downloads import Download
from gpumatrix.model.cell import Cell
from gpumatrix.run.listener import Listener

WORTH_TELLING = 100_000_000  # bytes to download


def tell(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


class ProbeProgress(Listener):
    def __init__(self, package: str) -> None:
        self._package = package

    def starting(self, *, downloads: Sequence[Download], **_: Any) -> None:
        if sum(one.size or 0 for one in downloads) >= WORTH_TELLING:
            tell(describe_downloads(downloads))

    def finished(self, cell: Cell) -> None:
        moving = {name: cell.combination[name] for name in (self._package, *cell.forced) if name in cell.combination}
        tell(f"{cell.verdict:<13} {describe_combination(moving)}  {cell.case}")
