"""A target and a point of a grid -> the combination to install."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cache

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpumatrix.model.errors import CannotRun, UsageError
from gpumatrix.model.job import Combination, Source
from gpumatrix.model.names import requirement, version, within, without_pin
from gpumatrix.model.target import Target
from gpumatrix.plan.grid import SETTINGS, Grid, Point
from gpumatrix.plan.releases import Catalog

GRACE = timedelta(days=7)
WORKER_PYTEST = "pytest>=7"


def listed_packages(target: Target) -> set[str] | None:
    """None for a user's own file, to which every axis applies."""
    if target.header is None:
        return None
    return {requirement(text).name for text in (*target.dependencies, *target.header.optional_dependencies)}


def why_left_out(target: Target, point: Point, grid: Grid) -> str | None:
    optional = target.header.optional_dependencies if target.header else ()
    dependencies = _dependencies(target, point)
    for text in (*dependencies, *optional, *filter(is_named, grid.requirements)):
        needed = requirement(text)
        pin = point.get(needed.name)
        if pin is None or needed.marker:
            continue
        if pin.source is Source.ABSENT and target.header and text in dependencies:
            return f"it needs {needed.name}, which is absent"
        if pin.source is Source.RELEASE and not within(pin.value, needed.specifier):
            who = "it needs" if text in (*dependencies, *optional) else "you asked for"
            return f"{who} {needed}, not {pin.value}"
    python = point.get("python")
    if python and version(python.value) and target.requires_python:
        allowed = SpecifierSet(target.requires_python)
        if not within(python.value, allowed) and not within(f"{python.value}.99", allowed):
            return f"it needs Python {allowed}, not {python.value}"
    return None


def _dependencies(target: Target, point: Point) -> Sequence[str]:
    """A user's script often pins the release on which its author met the bug; an axis takes that pin's place."""
    if target.header:
        return target.dependencies
    return [without_pin(text) if requirement(text).name in point else text for text in target.dependencies]


class Combiner:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._first_release = cache(self._find_first_release)

    def combine(self, target: Target, point: Point, grid: Grid) -> Combination:
        pins = tuple(pin for name, pin in sorted(point.items()) if name not in SETTINGS)
        asked = [*_dependencies(target, point), *grid.requirements, *([] if target.is_script else [WORKER_PYTEST])]
        # A pinned package's bounds were checked above; leaving them out lets cases share an environment.
        requirements = tuple(sorted({_canonical(text) for text in asked if not _is_settled(text, point)}))
        settings = {name: point[name].value if name in point else None for name in SETTINGS}
        releases = [pin for pin in pins if pin.source is Source.RELEASE and not pin.released]
        return Combination(
            pins=pins,
            requirements=requirements,
            overrides=grid.overrides,
            python=settings["python"],
            requires_python=target.requires_python,
            cuda=settings["cuda"],
            built_for=settings["built-for"],
            as_of=self._cut_off(grid, [pin.released for pin in pins], requirements),
            undatable=grid.as_of is None and any(self._lacks_dates(pin.name) for pin in releases),
        )

    def _lacks_dates(self, name: str) -> bool:
        with suppress(CannotRun):  # the lock meets the same trouble
            return self._catalog.listing(name, lambda cached: True).lacks_dates
        return False

    def _cut_off(self, grid: Grid, released: Iterable[date | None], requirements: Sequence[str]) -> date | None:
        pinned_by_target = map(self._first_release, filter(_is_exact, requirements))
        dates = list(filter(None, [*released, *pinned_by_target]))
        if isinstance(grid.as_of, date):
            day = grid.as_of
        elif grid.as_of == "now" or not dates:
            return None
        else:
            # A lower bound dates a combination as a pin does: before its first release, nothing would resolve.
            bounded = [text for text in filter(is_named, requirements) if text != WORKER_PYTEST]
            day = max(*dates, *filter(None, map(self._first_release, bounded)), date.min) + GRACE
        return day if day < datetime.now(UTC).date() else None

    def _find_first_release(self, text: str) -> date | None:
        needed = requirement(text)
        if needed.url or needed.marker:
            return None
        with suppress(CannotRun):  # the lock meets the same trouble
            listing = self._catalog.listing(needed.name, lambda cached: cached.offered(needed.specifier))
            return min(filter(None, (release.date for release in listing.offered(needed.specifier))), default=None)
        return None


def named_requirements(combination: Combination) -> list[Requirement]:
    return [requirement(text) for text in combination.requirements if is_named(text)]


@cache
def is_named(text: str) -> bool:
    try:
        requirement(text)
    except UsageError:  # a project's folder or URL
        return False
    return True


@cache
def _is_exact(text: str) -> bool:
    bounds = requirement(text).specifier if is_named(text) else SpecifierSet()
    return any(one.operator in ("==", "===") and not one.version.endswith("*") for one in bounds)


@cache
def _canonical(text: str) -> str:
    return str(requirement(text)) if is_named(text) else text


def _is_settled(text: str, point: Point) -> bool:
    return is_named(text) and requirement(text).name in point and not requirement(text).extras
