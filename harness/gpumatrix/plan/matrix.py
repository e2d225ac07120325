"""A matrix file -> grids."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field
from packaging.utils import InvalidName, canonicalize_name

from gpumatrix.machine.paths import MATRICES
from gpumatrix.model.errors import UsageError, did_you_mean
from gpumatrix.plan import toml
from gpumatrix.plan.grid import SETTINGS, Grid
from gpumatrix.plan.options import cut_off, grid_of, setting
from gpumatrix.plan.values import Range, Value, bounds, parse_value


class _File(Struct, forbid_unknown_fields=True):
    grid: list[dict[str, Any]] = []
    run: dict[str, Any] = {}  # read by run/standing.py


class _Keys(Struct, rename="kebab"):
    """The keys of a grid that are not axes."""

    name: str = ""
    cases: str | tuple[str, ...] = ()
    exclude: dict[str, Any] | tuple[dict[str, Any], ...] = ()
    override: str | tuple[str, ...] = ()
    requirements: str | tuple[str, ...] = field(default=(), name="with")
    as_of: Any = None
    gpu: bool = False
    cover: Literal["all", "pairs"] = "all"


KEYS = (*_Keys.__struct_encode_fields__, *SETTINGS)


def find_matrix(name_or_file: str) -> Path:
    built_in = {path.stem: path for path in MATRICES.glob("*.toml") if "[[grid]]" in path.read_text("utf-8")}
    path = Path(os.path.expanduser(name_or_file))
    if path.is_file():
        return path
    if name_or_file.lower() in built_in:
        return built_in[name_or_file.lower()]
    known = [*built_in, *map(str, path.parent.glob("*.toml"))]
    advice = did_you_mean(name_or_file, known) or f" The built-in ones are {', '.join(sorted(built_in))}."
    raise UsageError(f"no matrix or file is called {name_or_file!r}.{advice}")


def read_matrix(path: Path) -> list[Grid]:
    document = {key.lower(): value for key, value in toml.parse(toml.read_text(path), str(path)).items()}
    if isinstance(document.get("grid"), dict):
        document["grid"] = [document["grid"]]
    tables = toml.convert(document, _File, str(path)).grid
    if not tables:
        raise UsageError(f"{path}: a matrix needs at least one [[grid]]")
    grids = [_grid(table, number, path) for number, table in enumerate(tables, 1)]
    names = [grid.name for grid in grids]
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise UsageError(f"{path}: two grids are called {twice!r}")
    return grids


def _grid(written: dict[str, Any], number: int, path: Path) -> Grid:
    table = _with_canonical_keys(written, f"{path}, grid {number}")
    place = f"{path}, grid {table['name']!r}" if "name" in table else f"{path}, grid {number}"
    keys = toml.convert(table, _Keys, place)
    axes = {}
    for name in [name for name in table if name not in _Keys.__struct_encode_fields__]:
        try:
            axes[name] = _axis(name, table[name], path.parent)
        except UsageError as error:
            meant = "" if name in KEYS else did_you_mean(name, KEYS)
            raise UsageError(
                f"{place}: unknown key {name!r}.{meant}" if meant else f"{place}, {name}: {error}"
            ) from None
    exclude = tuple(
        _exclusion(_with_canonical_keys(rule, f"{place}, exclude"), place, path.parent) for rule in _many(keys.exclude)
    )
    try:
        added = grid_of(requirements=_many(keys.requirements), overrides=_many(keys.override), base=path.parent)
        as_of = None if keys.as_of is None else cut_off(str(keys.as_of))
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None
    if twice := min(set(axes) & set(added.axes), default=None):
        raise UsageError(
            f"{place}: {twice!r} is an axis and is also pinned in `with` or `override`; "
            f'keep the axis, and write override = "{twice}" to force its values'
        )
    axes |= added.axes
    if stray := min(added.forced - set(axes), default=None):
        raise UsageError(f"{place}, override: {stray!r} is not an axis here.{did_you_mean(stray, axes)}")
    return Grid(
        name=keys.name,
        place=place,
        base=path.parent,
        axes=axes,
        extras=added.extras,
        forced=added.forced,
        requirements=added.requirements,
        overrides=added.overrides,
        cases=tuple(_many(keys.cases)),
        exclude=exclude,
        as_of=as_of,
        gpu=keys.gpu,
        cover=keys.cover,
    )


def _with_canonical_keys(table: dict[str, Any], place: str) -> dict[str, Any]:
    canonical: dict[str, Any] = {}
    for key, value in table.items():
        try:
            name = canonicalize_name(key.strip(), validate=True)
        except InvalidName:
            raise UsageError(f"{place}: {key!r} is not a package's name") from None
        if name in canonical:
            raise UsageError(f"{place}: {name!r} is given twice")
        canonical[name] = value
    return canonical


def _axis(name: str, written: Any, base: Path) -> tuple[Value, ...]:
    values = tuple(_value(name, value, base) for value in _many(written))
    if not values:
        raise UsageError("an axis needs at least one value")
    return values


def _value(name: str, written: Any, base: Path) -> Value:
    if isinstance(written, dict) and name not in SETTINGS:
        wanted = toml.convert(written, Range, "range")
        bounds(wanted.range)
        return wanted
    if name in SETTINGS:
        return setting(name, str(written), base)
    return parse_value(name, str(written), base, short_is_minor=True)


def _exclusion(rule: dict[str, Any], place: str, base: Path) -> dict[str, tuple[str, ...]]:
    if not rule or not all(map(_many, rule.values())):
        raise UsageError(f"{place}, exclude: an exclusion must name an axis and a value")
    return {
        name: tuple(_condition(name, str(one).strip(), base) for one in _many(value)) for name, value in rule.items()
    }


def _condition(name: str, text: str, base: Path) -> str:
    if name in ("cuda", "python"):
        with suppress(UsageError):  # it may be a range
            return setting(name, text, base).value
    return text if "/" in text else text.lower()


def _many(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
