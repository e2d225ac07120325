"""A GPU regression matrix for the PyTorch stack."""

# Plain pytest imports this on its way to the worker's plugin, so it needs nothing but Python 3.9.
from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas


def load_results(*folders: str | os.PathLike[str], published: bool = False) -> pandas.DataFrame:
    """One row for each cell in `folders`; by default of the local results, with `published` of those that ship."""
    from pathlib import Path

    from gpumatrix.report.frame import to_frame
    from gpumatrix.results.load import load_cells

    return to_frame(load_cells([Path(folder) for folder in folders], published=published))
