"""--with, --over, --override and the like -> a grid."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path
from typing import Literal

from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from gpumatrix.model.errors import UsageError
from gpumatrix.model.job import Pin, Source
from gpumatrix.model.names import cuda_name, requirement, version
from gpumatrix.plan.grid import SETTINGS, Grid
from gpumatrix.plan.values import WORDS, Range, Value, location, parse_value

_NAMED = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:\[([\w\s,.-]*)\])?\s*(?:==(?!=)|@)\s*([^,;]+)")


def grid_of(
    *,
    requirements: Iterable[str] = (),
    over: Iterable[str] = (),
    overrides: Iterable[str] = (),
    python: Iterable[str] = (),
    cuda: Iterable[str] = (),
    built_for: Iterable[str] = (),
    as_of: str | None = None,
    base: Path = Path(),
) -> Grid:
    axes: dict[str, list[Value]] = defaultdict(list)
    extras: dict[str, tuple[str, ...]] = {}
    forced: set[str] = set()
    plain: dict[bool, list[str]] = {False: [], True: []}
    for text, is_override in [*((text, False) for text in requirements), *((text, True) for text in overrides)]:
        if exact := _exact(text.strip(), base):
            name, extras[name], value = exact[0], exact[1], exact[2]
            axes[name].append(value)
            forced |= {name} if is_override else set()
        elif is_override and not requirement(text).specifier:
            forced.add(requirement(text).name)
        else:
            plain[is_override].append(_unnamed(text.strip(), base) or str(requirement(text)))
    for parsed in map(requirement, over):
        if parsed.url or parsed.name in SETTINGS:
            instead = "--with" if parsed.url else f"--{parsed.name}"
            raise UsageError(f"--over takes a range of a package's releases; give each {parsed.name} with {instead}")
        axes[parsed.name].append(Range(str(parsed.specifier)))
        extras[parsed.name] = tuple(sorted(parsed.extras))
    for name, texts in {"python": python, "cuda": cuda, "built-for": built_for}.items():
        for text in texts:
            axes[name].append(setting(name, text, base))
    return Grid(
        base=base,
        axes={name: tuple(values) for name, values in axes.items()},
        extras=extras,
        forced=frozenset(forced),
        requirements=tuple(plain[False]),
        overrides=tuple(plain[True]),
        as_of=None if as_of is None else cut_off(as_of),
    )


def setting(name: str, text: str, base: Path) -> Pin:
    """A value of an axis that is not a package."""
    if name == "cuda":
        return Pin(name, cuda_name(text))
    if name == "built-for":
        if not (release := version(text)):
            raise UsageError(f"{text!r} is not a release of torch")
        return Pin(name, str(release))
    if spelt := re.fullmatch(r"(?i)(?:python|py|cp|v)?\s*3\.?(\d\d?)(\.\d+)?", text.strip()):
        if int(spelt[1]) < 9:
            raise UsageError(f"Python {text} is too old: cases run on 3.9 or newer")
        return Pin(name, f"3.{spelt[1]}{spelt[2] or ''}")
    path = os.path.abspath(
        base / os.path.expanduser(text)
    )  # not resolved: a link is what makes a venv's Python its own
    path = os.path.join(path, "bin", "python") if os.path.isdir(path) else path
    if not os.path.isfile(path):
        raise UsageError(f"{text!r} is neither a Python version such as 3.11 nor the path of an interpreter")
    return Pin(name, path)


def cut_off(text: str) -> date | Literal["now"]:
    if text.strip().lower() in ("now", "today"):
        return "now"
    try:
        spelt = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)([T ].*)?", text.strip())
        return date(*map(int, spelt.groups()[:3])) if spelt else datetime.fromisoformat(text.strip()).date()
    except ValueError:
        raise UsageError(f"{text!r} is not a date; write it as 2024-05-31, or `now`") from None


def _exact(text: str, base: Path) -> tuple[str, tuple[str, ...], Value] | None:
    """The package, its extras and the value, if `text` names one value of an axis."""
    if text.endswith(".whl") and not _NAMED.fullmatch(text) and (wheel := location(text, base)):
        try:
            name: str = parse_wheel_filename(text.rpartition("/")[2])[0]
        except InvalidWheelFilename as error:
            raise UsageError(str(error)) from None
        return name, (), Pin(name, wheel, Source.URL)
    named = _NAMED.fullmatch(text)
    if not named or named[3].strip().endswith(".*"):
        return None
    name = canonicalize_name(named[1])
    if name in ("python", "cuda") and named[3].lower() not in WORDS:
        return name, (), setting(name, named[3], base)
    extras = tuple(sorted(filter(None, re.split(r"[\s,]+", named[2] or ""))))
    return name, extras, parse_value(name, named[3], base, short_is_minor=False)


def _unnamed(text: str, base: Path) -> str | None:
    """A project's folder or URL; uv finds out its name."""
    path, bracket, extras = text.partition("[")
    if re.match(r"[\w.-]+\s*[@<>=!~;]", text):
        return None
    # requirements.txt is a valid package name too, and the index may have it.
    if path.endswith((".txt", ".in", ".toml", ".lock")) and os.path.isfile(base / path):
        raise UsageError(f"{path} is no package; give it with --requirements (in a file, -r), or name its folder")
    if where := location(path, base):
        folder = base / os.path.expanduser(path)
        if folder.is_dir() and not any((folder / name).exists() for name in ("pyproject.toml", "setup.py")):
            raise UsageError(f"{path} is no project to install: it has neither pyproject.toml nor setup.py")
        return where + bracket + extras
    if path.startswith((".", "/", "~")):
        raise UsageError(f"{path}: there is no such file or folder")
    return None
