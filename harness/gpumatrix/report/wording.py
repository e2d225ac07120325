"""Words and colours that progress and tables share. Needs no pandas."""

from collections import Counter
from collections.abc import Sequence

from gpumatrix.model.cell import Cell
from gpumatrix.model.words import UNEXPECTED, Verdict

NONE = "-"
STAND_IN = "*"
ERROR_SHOWN = 400
_STYLES = {
    "pass": "green",
    "reproduced": "magenta",
    **dict.fromkeys(("fail", *UNEXPECTED), "bold red"),
    **dict.fromkeys(("partial", "aborted", "uninstallable"), "yellow"),
    **dict.fromkeys(("skipped", "not"), "dim"),
}


def style_of(verdict: str) -> str:
    return _STYLES.get(verdict.split(" ")[0].rstrip("*:"), "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def tally(cells: Sequence[Cell]) -> str:
    counts = Counter(cell.verdict for cell in cells)
    reused = sum(cell.reused for cell in cells)
    parts = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict])
    return (
        f"{counted(len(cells), 'cell')}{f' ({reused:,} reused)' if reused else ''}: {parts}" if cells else "No cells."
    )


def brief(error: str) -> str:
    text = " ".join(error.split())
    return text if len(text) <= ERROR_SHOWN else text[: ERROR_SHOWN - 1] + "…"
