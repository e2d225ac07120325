"""Words and colours that progress and tables share. Needs no pandas."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from gpumatrix.model.cell import Cell
from gpumatrix.model.words import CPU, UNEXPECTED, Verdict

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
_MEANINGS = {
    Verdict.REPRODUCED: "it failed with the known error of its report",
    Verdict.FAILED: "it failed with an error that was not expected",
    Verdict.UNIMPORTABLE: "a package of the combination could not be imported",
    Verdict.CRASHED: "its process died",
    Verdict.TIMED_OUT: "it ran past its time limit",
    Verdict.FLAKY: "two tries disagreed",
    Verdict.UNINSTALLABLE: "these versions cannot be installed together",
    Verdict.SKIPPED: "it could not run on this machine, or skipped itself; no evidence",
    Verdict.ABORTED: "trouble with the machine, the network or the setup; no evidence",
}


@cache
def style_of(verdict: str) -> str:
    return _STYLES.get(verdict.split(" ")[0].rstrip("*:"), "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def tally(cells: Sequence[Cell]) -> str:
    reused = sum(cell.reused for cell in cells)
    total = f"{counted(len(cells), 'cell')}{f' ({reused:,} reused)' if reused else ''}"
    return f"{total}: {verdict_counts(cells)}" if cells else "No cells."


def verdict_counts(cells: Sequence[Cell]) -> str:
    counts = Counter(cell.verdict for cell in cells)
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict])


def meanings(cells: Sequence[Cell]) -> list[str]:
    """Of the verdicts that occur."""
    seen = {cell.verdict for cell in cells}
    return [f"{verdict}: {meaning}." for verdict, meaning in _MEANINGS.items() if verdict in seen]


def on_device(device: str) -> str:
    return "on the CPU" if device == CPU else f"on {device}"


def brief(error: str) -> str:
    text = " ".join(error.partition("\n +  where ")[0].split())  # pytest goes on to explain every value of an assert
    return text if len(text) <= ERROR_SHOWN else text[: ERROR_SHOWN - 1] + "…"
