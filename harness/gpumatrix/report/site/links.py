"""Names for pages and cells. They depend on nothing but the thing named, so links outlive a rebuild."""

import re
from collections.abc import Iterable
from functools import cache
from urllib.parse import urlencode

from gpumatrix.model.cell import Cell
from gpumatrix.model.digest import digest

_short = cache(lambda *parts: digest(*parts)[:10])


def case_page(target: str) -> str:
    is_plain = re.fullmatch(r"[a-z0-9_]{1,80}", target)
    return f"cases/{target if is_plain else re.sub(r'[^a-z0-9_]+', '-', target.lower())[-60:] + _short(target)}.html"


def place_id(cell: Cell) -> str:
    """A place is a combination in one environment on one device."""
    asked = tuple(sorted(cell.combination.items()))
    return _short(cell.environment or cell.as_of, asked, cell.forced, cell.device, cell.cuda)


def test_id(cell: Cell) -> str:
    return _short(cell.target, cell.test, cell.stand_ins)


def cells_link(cells: Iterable[Cell]) -> str:
    return "#cell=" + ",".join(dict.fromkeys(f"{place_id(cell)}.{test_id(cell)}" for cell in cells))


def grid_link(**view: str) -> str:
    return f"grid.html#{urlencode(view)}"
