"""The cells that a reader asks for."""

from collections.abc import Sequence
from pathlib import Path

from gpumatrix.machine.paths import LOCAL_RESULTS, PUBLISHED
from gpumatrix.model.cell import Cell
from gpumatrix.results.merge import merge
from gpumatrix.results.store import read_cells


def load_cells(folders: Sequence[Path], *, published: bool = False) -> list[Cell]:
    chosen = [*folders, PUBLISHED] if published else folders or [LOCAL_RESULTS]
    return merge(read_cells(chosen))
