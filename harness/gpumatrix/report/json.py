"""Results as JSON. Needs no pandas."""

from collections.abc import Iterable

import msgspec

from gpumatrix.model.cell import FORMAT, Cell

_FOR_REUSE_ONLY = ("format", "key", "inputs", "collection", "collected")


def cells_object(cells: Iterable[Cell]) -> dict[str, object]:
    return {"format": FORMAT, "cells": [cell_object(cell) for cell in cells]}


def cell_object(cell: Cell) -> dict[str, object]:
    fields = msgspec.structs.asdict(cell)
    return {"case": cell.case, **{name: value for name, value in fields.items() if name not in _FOR_REUSE_ONLY}}


def to_json(document: object) -> str:
    return msgspec.json.encode(document).decode() + "\n"
