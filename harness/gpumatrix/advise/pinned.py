"""A requirements file, pylock.toml or uv.lock -> the versions that it pins."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, field
from packaging.markers import InvalidMarker, Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.utils import canonicalize_name

from gpumatrix.advise.paste import read_paste, with_build
from gpumatrix.model.errors import UsageError
from gpumatrix.model.names import requirement, version, version_order
from gpumatrix.plan import toml
from gpumatrix.plan.requirements import read_requirements
from gpumatrix.results.trials import public


class Pinned(Struct, frozen=True):
    versions: dict[str, str]
    unpinned: list[str]  # named, but not with one exact version
    is_whole: bool  # a lock names all that gets installed


class _Package(Struct):
    name: str
    version: str | None = None
    marker: str | None = None  # pylock.toml
    markers: list[str] = field(name="resolution-markers", default_factory=list)  # uv.lock


class _Lock(Struct):
    packages: list[_Package] = []  # pylock.toml
    package: list[_Package] = []  # uv.lock


def read_pinned(file: Path) -> Pinned:
    """Markers are judged for this machine and this Python."""
    is_lock = file.suffix.lower() in (".lock", ".toml")
    choices: dict[str, set[str]] = defaultdict(set)
    for name, value in _locked(file) if is_lock else _required(file):
        choices[name] |= {value} if value and version(value) else set()
    if not choices:
        raise UsageError(f"{file}: it names no packages; give a requirements file, a pylock.toml or a uv.lock")
    exact = {
        name: values for name, values in choices.items() if len({version_order(public(one))[1] for one in values}) == 1
    }
    versions = {name: min(values, key=len) for name, values in exact.items()}
    return Pinned(with_build(versions), sorted(set(choices) - set(exact)), is_lock)


def _locked(file: Path) -> Iterator[tuple[str, str | None]]:
    lock = toml.convert(toml.parse(toml.read_text(file), str(file)), _Lock, str(file))
    for one in (*lock.packages, *lock.package):
        markers = [one.marker] if one.marker else one.markers
        if not markers or any(_applies(marker, file) for marker in markers):
            yield canonicalize_name(one.name), one.version


def _required(file: Path) -> Iterator[tuple[str, str | None]]:
    for line in read_requirements([file]):
        needed = requirement(line)
        if needed.marker and not _applies(str(needed.marker), file):
            continue
        if needed.url:  # a wheel's name gives its version, and flash-attn's the torch that it was built for
            yield from read_paste(f"{needed.name} @ {needed.url}", [needed.name]).versions.items()
        yield needed.name, next((one.version for one in needed.specifier if one.operator in ("==", "===")), None)


def _applies(marker: str, file: Path) -> bool:
    try:
        return Marker(marker).evaluate()
    except InvalidMarker:
        raise UsageError(f"{file}: {marker!r} is not a marker") from None
    except (KeyError, UndefinedComparison, UndefinedEnvironmentName):
        return True  # it depends on the extras or groups that are chosen at installation
