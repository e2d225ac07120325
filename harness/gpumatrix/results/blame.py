"""Which packages decide whether a case fails."""

from collections.abc import Sequence
from itertools import product

from gpumatrix.model.target import Header, Target
from gpumatrix.model.words import Kind
from gpumatrix.results.trials import SETTINGS, Finding, Trial, having, library, own_packages


def deciding_packages(found: Sequence[Trial], case: Target) -> list[str]:
    """The one that ranges are stated in comes first: it holds the fix, if any does."""
    header = case.header or Header()
    pairs = list(product(having(found, Finding.AFFECTED), having(found, Finding.CLEAR)))
    blamed = {name for bad, good in pairs if (name := _sole_change(bad, good, header.fixed_in))}
    axes = {name for trial in found for name in trial.axes}
    # The case's library, then its packages from the top of the stack down.
    liked = [library(case), *reversed(own_packages(case)), *sorted(axes)]
    liked = [name for name in dict.fromkeys(liked) if name in found[0].versions]
    packages = [name for name in liked if name not in SETTINGS]
    first = header.fixed_in or next(
        (name for among in (blamed, axes, packages) for name in packages if name in among), None
    )
    deciding = blamed | ({first} if first else set())
    if header.kind is Kind.MISMATCH and len(deciding) < 2:
        deciding |= axes - set(SETTINGS)  # it takes two, even if only one was varied
    for bad, good in pairs:
        if not deciding & (moved := _differences(bad, good)):
            deciding |= moved & (bad.axes | good.axes) or moved
    return sorted(deciding, key=lambda name: (name != first, liked.index(name)))


def moved_along(bad: Trial, good: Trial) -> set[str]:
    """The case's packages that nobody pinned, and that the cut-off date moved."""
    return _differences(bad, good) - bad.axes - good.axes - set(SETTINGS)


def _sole_change(bad: Trial, good: Trial, fixed_in: str | None) -> str | None:
    moved = _differences(bad, good)
    if len(moved) > 1:
        # Where the date moved the package that holds the fix, the axis beside it proves nothing.
        pinned = moved & (bad.axes | good.axes)
        moved = set() if fixed_in in moved - pinned else pinned
    return moved.pop() if len(moved) == 1 else None


def _differences(one: Trial, other: Trial) -> set[str]:
    return {name for name, value in one.versions.items() if other.versions[name] != value}
