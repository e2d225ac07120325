"""Where to probe next, and what the probes so far show. Pure: it knows positions in a row, not releases."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import groupby, pairwise
from typing import TypeVar

from packaging.version import Version

T = TypeVar("T", bound=Hashable)
Seen = Mapping[int, T | None]  # each probed position -> its outcome; None is unknown


class Strategy(StrEnum):
    MINORS = "minors"
    EXHAUSTIVE = "exhaustive"
    QUICK = "quick"


def stretches(versions: Sequence[str], strategy: Strategy) -> list[range]:
    """The stretches whose two ends are probed, whatever else is found."""

    def series(at: int) -> Hashable:
        if strategy is not Strategy.MINORS:
            return at if strategy is Strategy.EXHAUSTIVE else None
        number = Version(versions[at])
        # xformers counts its minors in the third place.
        return number.major, number.minor, 0 if number.major or number.minor else number.micro

    return _ranges(list(same) for _, same in groupby(range(len(versions)), series))


def wanted(parts: Iterable[range], seen: Seen[T], patience: int | None = None) -> set[int]:
    """The next round; empty once the search is over. It gives up on a place after `patience` unknowns there."""
    ends = (_first_untried(way, seen, patience) for part in parts for way in (part, part[::-1]))
    middles = (_middle(range(before + 1, after), seen, patience) for before, after in changes(seen))
    return {at for at in (*ends, *middles) if at is not None}


def changes(seen: Seen[T]) -> list[tuple[int, int]]:
    """Pairs of known positions that differ, with nothing known between them."""
    return [(before, after) for before, after in pairwise(known(seen)) if seen[before] != seen[after]]


def known(seen: Seen[T]) -> list[int]:
    return sorted(at for at, outcome in seen.items() if outcome is not None)


def spans(seen: Seen[T]) -> list[range]:
    """Each begins and ends with a known position, and all that is known inside it is the same."""
    return _ranges(list(same) for _, same in groupby(known(seen), seen.get))


def filled(count: int, seen: Seen[T]) -> list[T | None]:
    """Every position's outcome: as probed, or inferred from equal outcomes on both sides."""
    inferred = {at: seen[span.start] for span in spans(seen) for at in span}
    return [seen.get(at, inferred.get(at)) for at in range(count)]


def _first_untried(way: range, seen: Seen[T], patience: int | None) -> int | None:
    reached = next((at for at in way[:patience] if at not in seen or seen[at] is not None), None)
    return None if reached in seen else reached


def _middle(gap: range, seen: Seen[T], patience: int | None) -> int | None:
    """Of the longest untried run: unknowns come in blocks, and their neighbours are likely to be unknown too."""
    untried = [list(run) for tried, run in groupby(gap, seen.__contains__) if not tried]
    if not untried or (patience is not None and len(gap) - sum(map(len, untried)) >= patience):
        return None
    longest = max(untried, key=len)
    return longest[len(longest) // 2]


def _ranges(runs: Iterable[list[int]]) -> list[range]:
    return [range(run[0], run[-1] + 1) for run in runs]
