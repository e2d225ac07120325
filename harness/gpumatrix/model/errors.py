"""The two ways in which work stops early."""

from collections.abc import Iterable
from difflib import get_close_matches

from gpumatrix.model.job import Refusal
from gpumatrix.model.words import Verdict


class UsageError(Exception):
    """Bad usage or input. The message names the file, the place and the cause."""


class CannotRun(Exception):
    """A cell gets its verdict without running. Raised outside any cell, it leaves the command incomplete."""

    def __init__(self, verdict: Verdict, reason: str) -> None:
        super().__init__(verdict, reason)
        self.verdict = verdict
        self.reason = reason

    def __str__(self) -> str:
        return self.reason


def did_you_mean(word: str, known: Iterable[str]) -> str:
    close = get_close_matches(word.lower(), sorted(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def as_refusal(trouble: CannotRun | OSError) -> Refusal:
    """An OSError in the harness is a full disk or the like: ours, never the combination's."""
    return (
        Refusal(trouble.verdict, trouble.reason)
        if isinstance(trouble, CannotRun)
        else Refusal(Verdict.ABORTED, str(trouble))
    )
