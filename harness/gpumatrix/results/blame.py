"""Which packages decide whether a case fails."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

from gpumatrix.model.target import Header, Target
from gpumatrix.model.words import Kind
from gpumatrix.results.trials import SETTINGS, Finding, Trial, having, library, own_packages


def deciding_packages(found: Sequence[Trial], case: Target) -> list[str]:
    """The one that ranges are stated in comes first: it holds the fix, if any does."""
    header = case.header or Header()
    bad, good = having(found, Finding.AFFECTED), having(found, Finding.CLEAR)
    blamed = _sole_changes(bad, good, header.fixed_in)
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
    while pair := next(_alike_in(deciding, bad, good), None):
        moved = _differences(*pair)
        deciding |= moved & (pair[0].axes | pair[1].axes) or moved
    return sorted(deciding, key=lambda name: (name != first, liked.index(name)))


def moved_along(bad: Trial, good: Trial) -> set[str]:
    """The case's packages that nobody pinned, and that the cut-off date moved."""
    return _differences(bad, good) - bad.axes - good.axes - set(SETTINGS)


def _sole_changes(bad: list[Trial], good: list[Trial], fixed_in: str | None) -> set[str]:
    """Each package that is the only one to differ, or the only pinned one, between some failure and some pass."""
    blamed = set()
    for bad_axes, good_axes in product({one.axes for one in bad}, {one.axes for one in good}):
        sides = [one for one in bad if one.axes == bad_axes], [one for one in good if one.axes == good_axes]
        pinned, names = bad_axes | good_axes, bad[0].versions.keys()
        for name in names:
            # Where the date moved the package that holds the fix, the axis beside it proves nothing.
            held = {one for one in names if name not in pinned or one in pinned or one == fixed_in} - {name}
            if any(name in _differences(*pair) for pair in _alike_in(held, *sides)):
                blamed.add(name)
    return blamed


def _alike_in(names: set[str], bad: list[Trial], good: list[Trial]) -> Iterator[tuple[Trial, Trial]]:
    """The pairs that agree on `names` and differ elsewhere, without looking at every pair."""
    passes = defaultdict(list)
    for trial in good:
        passes[tuple(map(trial.versions.get, names))].append(trial)
    for trial in bad:
        alike = passes[tuple(map(trial.versions.get, names))]
        yield from ((trial, other) for other in alike if other.versions != trial.versions)


def _differences(one: Trial, other: Trial) -> set[str]:
    return {name for name, value in one.versions.items() if other.versions[name] != value}
