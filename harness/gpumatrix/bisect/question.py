"""What the user asked for -> the releases to search, and all that stays the same between probes."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.bisect.search import Strategy
from gpumatrix.model.errors import UsageError
from gpumatrix.model.job import Pin
from gpumatrix.model.names import requirement, version_order, without_pin
from gpumatrix.model.target import Target
from gpumatrix.plan.grid import SETTINGS, Grid, Point
from gpumatrix.plan.planner import Request
from gpumatrix.plan.releases import Catalog
from gpumatrix.plan.targets import find_targets
from gpumatrix.plan.values import Range, expand

EXAMPLE = 'gpumatrix bisect repro.py --over "transformers>=4.36,<4.50"'


class Question(Struct, frozen=True):
    package: str
    releases: tuple[Pin, ...]  # oldest first
    targets: tuple[Target, ...]
    grid: Grid
    fixed: Point  # the other axes, each with its one value
    strategy: Strategy
    signature: re.Pattern[str] | None
    yanked_left_out: tuple[str, ...]
    reaches_latest: bool


def question_of(
    request: Request, over: Sequence[str], catalog: Catalog, strategy: Strategy, signature: str | None, yanked: bool
) -> Question:
    ranges = [requirement(text) for text in over]
    if len({one.name for one in ranges}) != 1 or not request.targets:
        raise UsageError(f"bisect takes a target, and --over with the releases of one package, as in: {EXAMPLE}")
    if request.matrix or request.grids:
        raise UsageError("bisect takes no matrix; give the other versions with --with")
    package = ranges[0].name
    if package in SETTINGS:
        raise UsageError(f"--over takes a package; compare values of {package} with `gpumatrix run --{package} ...`")
    grid = request.options
    listed = catalog.listing(package).releases
    allowed = {text for one in ranges for text in one.specifier.filter([release.version for release in listed])}
    withdrawn = [release for release in listed if release.yanked and release.version in allowed]
    pins = expand(package, [Range(str(one.specifier)) for one in ranges], catalog, ())
    pins += [Pin(package, release.version, released=release.date) for release in withdrawn if yanked]
    if len(pins) < 2:
        raise UsageError(f"--over {over[0]} holds only {package} {pins[0].value}; a search needs a range")
    releases = tuple(_as_asked(pin, grid) for pin in sorted(pins, key=lambda pin: version_order(pin.value)))
    latest = expand(package, [Range(last=1)], catalog, ())[0]
    return Question(
        package=package,
        releases=releases,
        targets=tuple(_unpinned(target, package) for target in find_targets(request.targets, Path())),
        grid=grid,
        fixed={name: _only_value(name, grid, catalog) for name in grid.axes if name != package},
        strategy=strategy,
        signature=_pattern(signature),
        yanked_left_out=() if yanked else tuple(release.version for release in withdrawn),
        reaches_latest=version_order(releases[-1].value) >= version_order(latest.value),
    )


def _only_value(name: str, grid: Grid, catalog: Catalog) -> Pin:
    values = grid.axes[name]
    pins = {one for one in values if isinstance(one, Pin)} if name in SETTINGS else expand(name, values, catalog, ())
    if len(pins) > 1:
        raise UsageError(f"bisect moves one package and holds the rest, but {name} was given {len(pins)} values")
    return _as_asked(next(iter(pins)), grid)


def _as_asked(pin: Pin, grid: Grid) -> Pin:
    return replace(pin, extras=grid.extras.get(pin.name, ()), forced=pin.name in grid.forced)


def _unpinned(target: Target, package: str) -> Target:
    """A reproducer's header often pins the release on which its author met the bug."""
    loosened = (without_pin(text) if requirement(text).name == package else text for text in target.dependencies)
    return replace(target, dependencies=tuple(loosened))


def _pattern(signature: str | None) -> re.Pattern[str] | None:
    try:
        return None if signature is None else re.compile(signature)
    except re.error as error:
        raise UsageError(f"--signature {signature!r} is not a regular expression: {error}") from None
