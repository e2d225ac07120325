"""Cells as a pandas DataFrame."""

from collections.abc import Sequence

import pandas as pd

from gpumatrix.model.cell import Cell

STACK = ("torch", "flash-attn", "transformers")
_FIRST = ("case", "device", "verdict", "category", "error", "stand_ins", "added", "forced", "as_of", "python", "cuda")
_LAST = ("target", "test", "workaround", "kind", "checks", "report", "note", "driver", "platform", "seconds", "time")


def to_frame(cells: Sequence[Cell]) -> pd.DataFrame:
    """A column of versions for the stack and for each package that is an axis; `packages` has every version."""
    axes = {name for cell in cells for name in cell.combination} - {"python", "cuda"}
    columns = {name: [getattr(cell, name) for cell in cells] for name in (*_FIRST, *_LAST, "packages")}
    for name in ("verdict", "category", "kind", "checks"):
        columns[name] = [word and word.value for word in columns[name]]
    versions = {
        f"{name} version" if name in columns else name: [
            cell.combination.get(name) or cell.packages.get(name) for cell in cells
        ]
        for name in (*STACK, *sorted(axes - set(STACK)))
    }
    return pd.DataFrame({**{name: columns[name] for name in _FIRST}, **versions, **columns})
