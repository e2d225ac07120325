"""A grid of axes, from a matrix file or from the command line, and its points."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Literal

from msgspec import Struct

from gpumatrix.model.errors import UsageError, did_you_mean
from gpumatrix.model.job import Pin
from gpumatrix.model.names import version, within
from gpumatrix.plan.values import Value, bounds

JOB_LIMIT = 200_000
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
    size = math.prod(map(len, axes.values()))
    if size > JOB_LIMIT:
        raise UsageError(f"this makes {size:,} combinations, and the limit is {JOB_LIMIT:,}; use several smaller grids")
    every = (dict(zip(axes, pins, strict=True)) for pins in itertools.product(*axes.values()))
    allowed = [point for point in every if not any(_excludes(rule, point) for rule in grid.exclude)]
    return _covering_pairs(allowed) if grid.cover == "pairs" else allowed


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


def _excludes(rule: Mapping[str, Sequence[str]], point: Point) -> bool:
    return all(_meets(point[name], conditions) for name, conditions in rule.items())


def _meets(pin: Pin, conditions: Sequence[str]) -> bool:
    return any(pin.value == condition or _in_bounds(pin.value, condition) for condition in conditions)


def _in_bounds(value: str, condition: str) -> bool:
    if version(condition):
        return within(value, bounds(f"=={condition}.*" if condition.count(".") == 1 else f"=={condition}"))
    if condition.endswith(".*") and condition[0].isdigit():
        return within(value, bounds(f"=={condition}"))
    return condition[:1] in tuple("<>=!~") and within(value, bounds(condition))


def _covering_pairs(allowed: list[Point]) -> list[Point]:
    """Points in which any two values that may meet do. Chosen among the allowed ones, so exclusions lose no pair."""
    if not allowed or len(allowed[0]) <= 2:
        return allowed
    covered: set[tuple[Pin, Pin]] = set()
    chosen = []
    for least_gain in range(math.comb(len(allowed[0]), 2), 0, -1):
        for point in allowed:
            if len(new := set(_pairs(point)) - covered) >= least_gain:
                covered |= new
                chosen.append(point)
    return chosen


def _pairs(point: Point) -> Iterator[tuple[Pin, Pin]]:
    return itertools.combinations(point.values(), 2)
