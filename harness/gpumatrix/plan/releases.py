"""Release lists, from the indexes that uv is set to use."""

import datetime
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from gpumatrix.machine.indexes import IndexSettings
from gpumatrix.machine.paths import cache_dir, write_atomically
from gpumatrix.model.digest import digest
from gpumatrix.model.errors import CannotRun
from gpumatrix.model.names import version


class Release(msgspec.Struct, frozen=True, array_like=True):
    version: str
    date: datetime.date | None
    yanked: bool
    has_wheels_here: bool  # for this platform and some Python
    sdist: str | None  # its address
    size: int | None  # of a typical download here


class Listing(msgspec.Struct, frozen=True):
    releases: tuple[Release, ...]  # oldest version first; none if no index knows the package
    lacks_dates: bool = False  # the default index gives no upload times, so no date cut-off can work

    def exactly(self, wanted: str) -> Release | None:
        exact = SpecifierSet(f"=={wanted}")
        literal = next((release for release in self.releases if release.version == wanted), None)
        return literal or next((one for one in self.releases if exact.contains(one.version, prereleases=True)), None)

    def offered(self, bounds: SpecifierSet) -> list[Release]:
        """What an installer would consider: no yanked releases, and pre-releases only where asked for."""
        allowed = set(bounds.filter([release.version for release in self.releases if not release.yanked]))
        return [release for release in self.releases if release.version in allowed]


class Catalog:
    """Asks the index about a package at most once, and not at all if the cached list answers the question."""

    def __init__(self, settings: IndexSettings) -> None:
        self.settings = settings
        self.given: dict[str, Listing] = {}  # all that a plan was made from
        self._folder = cache_dir() / "releases" / digest([index.url for index in settings.indexes])
        self._cached: dict[str, Listing | None] = {}
        self._fetched: dict[str, Listing | CannotRun] = {}
        self._asking: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def listing(self, name: str, suffices: Callable[[Listing], object] | None = None) -> Listing:
        """Today's list, unless the cached one `suffices`."""
        with self._asking[name]:
            if name not in self._fetched:
                cached = self._from_cache(name)
                if cached and (self.settings.offline or (suffices and not cached.lacks_dates and suffices(cached))):
                    return self.given.setdefault(name, cached)
                self._fetched[name] = self._fetch(name)
        answer = self._fetched[name]
        if isinstance(answer, CannotRun):
            raise answer.with_traceback(None)
        self.given[name] = answer
        return answer

    def sizes(self, releases: Iterable[tuple[str, str]]) -> dict[tuple[str, str], int | None]:
        def size(name: str, number: str) -> int | None:
            with suppress(CannotRun):
                release = self.listing(name, lambda cached: cached.exactly(number)).exactly(number)
                return release.size if release else None
            return None

        wanted = list(releases)
        with ThreadPoolExecutor(8) as pool:
            return dict(zip(wanted, pool.map(lambda release: size(*release), wanted), strict=True))

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.json"

    def _from_cache(self, name: str) -> Listing | None:
        if name not in self._cached:
            self._cached[name] = None
            with suppress(OSError, msgspec.DecodeError):
                self._cached[name] = msgspec.json.decode(self._path(name).read_bytes(), type=Listing)
        return self._cached[name]

    def _fetch(self, name: str) -> Listing | CannotRun:
        from gpumatrix.plan.index_pages import files_of, runs_here

        files = defaultdict(list)
        lacks_dates = False
        for index in self.settings.indexes:
            try:
                found = [file for file in files_of(name, index, self.settings) if version(file.version)]
            except CannotRun as trouble:
                return trouble
            for file in found:
                files[Version(file.version)].append(file)
            if found and not index.flat:  # uv stops at the first index that has the package
                is_folder = (index.url or "").startswith("file:")
                lacks_dates = index.is_default and not is_folder and not any(file.date for file in found)
                break
        releases = tuple(
            Release(
                version=str(number),
                date=min(filter(None, (file.date for file in its)), default=None),
                yanked=all(file.yanked for file in its),
                has_wheels_here=any(runs_here(file.name) for file in its),
                sdist=next((file.url for file in its if not file.name.endswith(".whl")), None),
                size=max(its, key=lambda file: (runs_here(file.name), file.size or 0)).size,
            )
            for number, its in sorted(files.items())
        )
        listing = Listing(releases, lacks_dates)
        with suppress(OSError):
            write_atomically(self._path(name), msgspec.json.encode(listing))
        return listing
