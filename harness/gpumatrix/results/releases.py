"""Which releases exist, as of the day on which results were published."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from gpumatrix.model.errors import UsageError
from gpumatrix.model.names import version, version_order

FILE = "releases.json"
Releases = Mapping[str, Mapping[str, str | None]]  # package -> version -> YYYY-MM-DD


def read_releases(folders: Iterable[Path]) -> Releases:
    """Local results have no such file: then no bound is known to be exact, and no release to be the latest."""
    known: dict[str, dict[str, str | None]] = {}
    for path in filter(Path.is_file, (folder / FILE for folder in folders)):
        try:
            listed = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, dict[str, str | None]])
        except (msgspec.DecodeError, UnicodeError) as error:
            raise UsageError(f"{path}: not a list of releases ({error})") from None
        for name, dates in listed.items():
            known.setdefault(name, {}).update(dates)
    return known


def is_final(text: str) -> bool:
    parsed = version(text)
    return parsed is not None and not parsed.is_prerelease


def finals(releases: Releases, package: str) -> list[str]:
    """Oldest first."""
    return sorted(filter(is_final, releases.get(package, ())), key=version_order)
