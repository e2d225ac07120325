"""A version specifier that keeps an installer off the releases that fail."""

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

from packaging.version import Version

from gpumatrix.bisect.outcomes import Outcome
from gpumatrix.bisect.search import Seen, known

LISTED = 4  # a failing minor with more releases than this is written as X.Y.*


def to_avoid(count: int, tracks: Iterable[Seen[Outcome]]) -> set[int]:
    """What fails, and what is unknown beside a failure. A test that never passes says nothing about releases."""
    avoided: set[int] = set()
    for seen in tracks:
        failing = {at for at, outcome in seen.items() if outcome and not outcome.passes}
        if len(failing) < len(known(seen)):
            avoided |= failing
            for before, after in pairwise([-1, *known(seen), count]):
                if before in failing or after in failing:
                    avoided.update(range(before + 1, after))
    return avoided


def specifier(versions: Sequence[str], avoided: set[int]) -> str | None:
    """Of `versions`, it admits exactly those not `avoided`. None if that is all of them, or none."""
    kept = [at for at in range(len(versions)) if at not in avoided]
    if not kept or not avoided:
        return None
    first, last = kept[0], kept[-1]
    clauses = [f">={versions[first]}"] if first else []
    for (major, minor), same in groupby(range(len(versions)), lambda at: _minor(versions[at])):
        releases = list(same)
        inner = [at for at in releases if at in avoided and first < at < last]
        is_whole = len(inner) == len(releases) > LISTED
        clauses += [f"!={major}.{minor}.*"] if is_whole else [f"!={versions[at]}" for at in inner]
    if last + 1 < len(versions):
        # <2.0 would shut out 2.0rc1 as well.
        clauses.append(f"<={versions[last]}" if Version(versions[last]).is_prerelease else f"<{versions[last + 1]}")
    return ",".join(clauses)


def _minor(text: str) -> tuple[int, int]:
    return Version(text).major, Version(text).minor
