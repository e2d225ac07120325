"""What a cell means to the search: a pass, one failure or another, or nothing."""

import re

from msgspec import Struct

from gpumatrix.model.cell import Cell
from gpumatrix.model.words import RAN, Verdict

COMPARED = 400  # characters; where a long error is cut depends on the width of its numbers
_PLACE = r"""(?<![^\s'"`(\[=,:])[^\s'"`(\[=,:/]*/[^\s'"`)\],]*"""
_ADDRESS = r"\b0x[0-9a-fA-F…]+"
_NUMBER = r"-?\d+(?:\.\d+)*\.?(?:e[-+]?\d+)?"
_VARYING = re.compile(rf"{_PLACE}|{_ADDRESS}|{_NUMBER}(?:,\s*{_NUMBER})*")


class Outcome(Struct, frozen=True):
    verdict: Verdict
    error: str = ""

    @property
    def passes(self) -> bool:
        return self.verdict is Verdict.PASS


def outcome_of(cell: Cell | None, signature: re.Pattern[str] | None) -> Outcome | None:
    """None is unknown."""
    if cell is None or cell.verdict not in RAN or cell.verdict is Verdict.FLAKY:
        return None
    if cell.verdict is Verdict.PASS:
        return Outcome(cell.verdict)
    if signature and not any(map(signature.search, _messages(cell))):
        return None
    return Outcome(cell.verdict, generalised(cell.error or "")[:COMPARED])


def generalised(error: str) -> str:
    """With `*` for each number, path and address."""
    return _VARYING.sub("*", " ".join(error.partition(" […] ")[0].split()))


def _messages(cell: Cell) -> list[str]:
    """The error and its causes. A traceback indents its source lines, which must not match."""
    lines = (cell.traceback or "").splitlines()
    return [cell.error or "", *(line for line in lines if not line.startswith((" ", "Traceback (", "which led to")))]
