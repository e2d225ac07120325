"""What commands write to stdout."""

import sys
from collections.abc import Sequence

from gpumatrix.model.cell import Cell
from gpumatrix.report.json import to_json


def print_json(document: object) -> None:
    sys.stdout.buffer.write(to_json(document).encode())
    sys.stdout.flush()


def print_tables(cells: Sequence[Cell]) -> None:
    from rich.console import Console

    from gpumatrix.report.terminal import print_results

    print_results(cells, Console(highlight=False))
