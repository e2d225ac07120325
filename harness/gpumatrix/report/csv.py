"""Results as CSV that a spreadsheet will not run."""

from collections.abc import Sequence

from gpumatrix.model.cell import Cell
from gpumatrix.report.frame import to_frame

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def to_csv(cells: Sequence[Cell]) -> str:
    frame = to_frame(cells).assign(
        stand_ins=["; ".join(cell.stand_ins) for cell in cells],
        added=["; ".join(cell.added) for cell in cells],
        forced=["; ".join(cell.forced) for cell in cells],
        packages=[" ".join(f"{name}=={version}" for name, version in cell.packages.items()) for cell in cells],
    )
    return frame.map(_inert).to_csv(index=False, lineterminator="\n")


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_STARTS_A_FORMULA) else value
