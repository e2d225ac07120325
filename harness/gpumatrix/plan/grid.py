"""A grid of axes, from a matrix file or from the command line, and its points."""

import itertools
import math
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Literal

from msgspec import Struct

from gpumatrix.model.errors import UsageError, did_you_mean
from gpumatrix.model.job import Pin
from gpumatrix.model.names import version, within
from gpumatrix.plan.pairs import Choice, covering
from gpumatrix.plan.values import Value, bounds

JOB_LIMIT = 200_000
PAIR_LIMIT = 20_000
SETTINGS = ("python", "cuda", "built-for")  # the axes that are not packages

Point = dict[str, Pin]


class Grid(Struct, frozen=True, kw_only=True):
    name: str = ""
    place: str = "the command line"
    base: Path = Path()  # what its paths count from
    axes: dict[str, tuple[Value, ...]] = {}
    extras: dict[str, tuple[str, ...]] = {}
    forced: frozenset[str] = frozenset()
    requirements: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    exclude: tuple[dict[str, tuple[str, ...]], ...] = ()
    as_of: date | Literal["now"] | None = None
    gpu: bool = False
    cover: Literal["all", "pairs"] = "all"


def points(grid: Grid, axes: Mapping[str, Sequence[Pin]]) -> list[Point]:
    """`axes` are the grid's, expanded."""
    names, values = list(axes), list(axes.values())
    sizes = [len(pins) for pins in values]
    check_size(grid, sizes)
    rules = [
        {
            names.index(name): {n for n, pin in enumerate(axes[name]) if _meets(pin, wanted)}
            for name, wanted in rule.items()
        }
        for rule in grid.exclude
    ]

    def is_excluded(choice: Choice) -> bool:
        return any(all(choice.get(axis) in matching for axis, matching in rule.items()) for rule in rules)

    if _by_pairs(grid, sizes):
        choices = list(covering(sizes, is_excluded, sorted({axis for rule in rules for axis in rule})))
    else:
        every = (dict(enumerate(numbers)) for numbers in itertools.product(*map(range, sizes)))
        choices = [choice for choice in every if not is_excluded(choice)]
    if not choices:
        raise UsageError("the exclusions leave no combination")
    return [{name: values[axis][choice[axis]] for axis, name in enumerate(names)} for choice in choices]


def check_size(grid: Grid, sizes: Sequence[int]) -> None:
    """`sizes` are those of its axes."""
    if _by_pairs(grid, sizes):
        size, limit, what = sum(map(math.prod, itertools.combinations(sizes, 2))), PAIR_LIMIT, "pairs of values"
    else:
        size, limit, what = math.prod(sizes), JOB_LIMIT, "combinations"
    if size > limit:
        raise UsageError(f"this makes {size:,} {what}, and the limit is {limit:,}; use several smaller grids")


def _by_pairs(grid: Grid, sizes: Sequence[int]) -> bool:
    return grid.cover == "pairs" and len(sizes) > 2


def check_exclusions(grid: Grid, axes: Mapping[str, Sequence[Pin]], replaced: set[str]) -> None:
    """An exclusion that matches nothing is a slip, unless the command line has `replaced` one of its axes."""
    for number, rule in enumerate(grid.exclude, 1):
        for name, conditions in rule.items():
            if name not in axes:
                raise UsageError(
                    f"exclusion {number} names {name!r}, which is not an axis here.{did_you_mean(name, axes)}"
                )
            if name not in replaced and not any(_meets(pin, conditions) for pin in axes[name]):
                values = [pin.value for pin in axes[name]]
                raise UsageError(
                    f"exclusion {number} matches nothing: {name} is never {' or '.join(conditions)}, "
                    f"only {', '.join(values)}.{did_you_mean(conditions[0], values)}"
                )


def _meets(pin: Pin, conditions: Sequence[str]) -> bool:
    return any(pin.value == condition or _in_bounds(pin.value, condition) for condition in conditions)


def _in_bounds(value: str, condition: str) -> bool:
    if version(condition):
        return within(value, bounds(f"=={condition}.*" if condition.count(".") == 1 else f"=={condition}"))
    if condition.endswith(".*") and condition[0].isdigit():
        return within(value, bounds(f"=={condition}"))
    return condition[:1] in tuple("<>=!~") and within(value, bounds(condition))
