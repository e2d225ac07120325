"""What the user asked for -> the frozen plan."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.model.errors import UsageError, did_you_mean
from gpumatrix.model.job import Job, LeftOut, Pin, Plan
from gpumatrix.model.names import requirement, version_order
from gpumatrix.model.target import Target
from gpumatrix.model.words import DeviceChoice
from gpumatrix.plan.builds import Devices, pinned_torch, place
from gpumatrix.plan.combine import Combiner, is_named, listed_packages, why_left_out
from gpumatrix.plan.grid import JOB_LIMIT, SETTINGS, Grid, Point, check_exclusions, check_size, points
from gpumatrix.plan.matrix import KEYS, find_matrix, read_matrix
from gpumatrix.plan.releases import Catalog
from gpumatrix.plan.targets import corpus, distinct, find_targets
from gpumatrix.plan.values import check_exists, expand

_NEWEST = Grid()  # for targets that the default matrix does not name


class Request(Struct, frozen=True):
    targets: tuple[str, ...] = ()
    matrix: str | None = None
    grids: tuple[str, ...] = ()  # by name; all if none
    options: Grid = Grid()


def make_plan(request: Request, catalog: Catalog, devices: Devices) -> Plan:
    left_out: dict[LeftOut, None] = {}
    notices = []
    asked: list[tuple[Grid, Target, list[Point]]] = []
    size = 0
    for written, targets in _assign(request):
        if written is None:
            left_out |= dict.fromkeys(LeftOut(target.name, "no grid of the matrix names it") for target in targets)
            continue
        if written.gpu and not request.grids and not (devices.gpus and devices.choice is not DeviceChoice.CPU):
            notices.append(f"The grid {written.name!r} is left out: it runs only on a GPU.")
            continue
        if written is _NEWEST and (cases := [target.name for target in targets if target.in_corpus]):
            notices.append(
                f"Not in the default matrix, so run on the newest releases: {', '.join(cases)}. "
                "`--matrix full` has the releases that show each bug."
            )
        grid = _with_options(written, request.options)
        for target, its_points in _views(grid, targets, catalog, always=set(request.options.axes)):
            asked.append((grid, target, its_points))
            if (size := size + len(its_points)) > JOB_LIMIT:
                raise UsageError(
                    f"{grid.place}: the plan has more than {JOB_LIMIT:,} pairs of a case and a combination"
                )
    combiner = Combiner(catalog)
    jobs: dict[Job, None] = {}
    for grid, target, its_points in asked:
        for point in its_points:
            if reason := why_left_out(target, point, grid):
                left_out[LeftOut(target.name, reason)] = None
            else:
                job = Job(target, combiner.combine(target, point, grid))
                jobs[place(job, pinned_torch(job), devices)] = None
    in_order = sorted(jobs, key=lambda job: version_order(pinned_torch(job) or ""))  # a torch's cells stay together
    return Plan(tuple(in_order), tuple(left_out), tuple(notices))


def _assign(request: Request) -> Iterator[tuple[Grid | None, list[Target]]]:
    """Each grid with its targets; None with the targets that no grid takes."""
    named = find_targets(request.targets, Path())
    options = request.options
    has_own_axes = options.requirements or options.overrides or set(options.axes) - set(SETTINGS)
    if request.matrix is None and not request.grids and has_own_axes:
        yield Grid(), named or corpus()
        return
    grids = read_matrix(find_matrix(request.matrix or "default"))
    for name in request.grids:
        if name not in (known := [grid.name for grid in grids]):
            raise UsageError(f"the matrix has no grid {name!r}.{did_you_mean(name, known)}")
    grids = [grid for grid in grids if not request.grids or grid.name in request.grids]
    scopes = [_scope(grid, named) for grid in grids]
    renamed = {target.path: target for target in named or distinct(target for scope in scopes for target in scope)}
    taken = {target.path for scope in scopes for target in scope}
    others = [target for target in named if target.path not in taken]
    chose_matrix = request.matrix is not None or bool(request.grids)
    own = [target for target in others if chose_matrix and not target.in_corpus]
    for grid, scope in zip(grids, scopes, strict=True):
        if targets := [renamed[target.path] for target in scope if target.path in renamed] + own:
            yield grid, targets
    if rest := [target for target in others if target not in own]:
        yield None if chose_matrix else _NEWEST, rest


def _scope(grid: Grid, named: Sequence[Target]) -> list[Target]:
    try:
        scope = find_targets(grid.cases, grid.base) if grid.cases else list(named) or corpus()
    except UsageError as error:
        raise UsageError(f"{grid.place}, cases: {error}") from None
    listed = [listed_packages(target) for target in scope]
    if None not in listed:
        known = {name for names in listed for name in names or ()}
        for name in sorted(set(grid.axes) - known - set(SETTINGS)):
            if named and not grid.cases and name in set(_known_names()):
                continue  # it is there for a case that was not named this time
            meant = did_you_mean(name, [*known, *KEYS])
            if meant or grid.cases or not named:
                advice = meant or " List it in a case's `dependencies` or `optional-dependencies`."
                raise UsageError(f"{grid.place}: no case of this grid uses the package {name!r}.{advice}")
    return scope


def _with_options(grid: Grid, options: Grid) -> Grid:
    return replace(
        grid,
        axes=grid.axes | options.axes,
        extras=grid.extras | options.extras,
        forced=grid.forced | options.forced,
        requirements=grid.requirements + options.requirements,
        overrides=grid.overrides + options.overrides,
        as_of=options.as_of or grid.as_of,
    )


def _points(grid: Grid, catalog: Catalog, replaced: set[str]) -> list[Point]:
    axes: dict[str, list[Pin]] = {}
    try:
        # What is spelt out tells the least size, before the index is asked anything.
        check_size(grid, [len(set(values)) for values in grid.axes.values()])
        for wanted in map(requirement, filter(is_named, grid.requirements)):
            if not wanted.url and not wanted.marker:
                check_exists(wanted.name, catalog, _known_names())
        for name, values in grid.axes.items():
            if name in SETTINGS:
                axes[name] = [value for value in dict.fromkeys(values) if isinstance(value, Pin)]
            else:
                pins = expand(name, values, catalog, _known_names())
                axes[name] = [
                    replace(pin, extras=grid.extras.get(name, ()), forced=name in grid.forced) for pin in pins
                ]
        if stray := min(grid.forced - set(axes), default=None):
            raise UsageError(f"--override {stray} needs a version, as in {stray}==1.2.3")
        check_exclusions(grid, axes, replaced)
        return points(grid, axes)
    except UsageError as error:
        raise UsageError(f"{grid.place}: {error}") from None


def _known_names() -> Iterator[str]:
    yield from KEYS
    for case in corpus():
        yield from listed_packages(case) or ()


def _views(
    grid: Grid, targets: Sequence[Target], catalog: Catalog, always: set[str]
) -> Iterator[tuple[Target, list[Point]]]:
    """Each target with the distinct points that remain once the axes that it does not list are dropped."""
    every = _points(grid, catalog, replaced=always)

    @cache
    def only(names: tuple[str, ...]) -> list[Point]:
        distinct_pins = dict.fromkeys(tuple(map(point.__getitem__, names)) for point in every)
        return [dict(zip(names, pins, strict=True)) for pins in distinct_pins]

    for target in targets:
        if (listed := listed_packages(target)) is None:
            yield target, every
        else:
            applies = listed | always | {"python"} | ({"cuda", "built-for"} if "torch" in listed | always else set())
            yield target, only(tuple(name for name in grid.axes if name in applies))
