"""What a run will download into uv's cache, and taking downloads out of it again."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from msgspec import Struct

from gpumatrix.envs import manifest
from gpumatrix.envs.holding import in_use, unused
from gpumatrix.envs.uv import uv, uv_cache_dir
from gpumatrix.machine.paths import cache_dir
from gpumatrix.model.lock import Lock, Locked
from gpumatrix.plan.releases import Catalog


class Download(Struct, frozen=True):
    name: str
    version: str
    size: int | None


def downloads(locks: Iterable[Lock], catalog: Catalog) -> list[Download]:
    """Largest first."""
    missing = not_downloaded(locks)
    sizes = catalog.sizes(key for key, package in missing.items() if package.size is None and not package.location)
    found = [Download(*key, package.size or sizes.get(key)) for key, package in missing.items()]
    return sorted(found, key=lambda download: -(download.size or 0))


def not_downloaded(locks: Iterable[Lock]) -> dict[tuple[str, str], Locked]:
    every = [
        one for lock in locks for one in (lock, lock.builder) if one and not manifest.last_used(manifest.folder_of(one))
    ]
    wanted = {(name, package.version): package for lock in every for name, package in lock.packages.items()}
    return {key: package for key, package in wanted.items() if _is_remote(package) and not _in_uv_cache(*key)}


@contextmanager
def downloading() -> Iterator[None]:
    with in_use(cache_dir() / "downloads"):
        yield


def forget_downloads(names: Iterable[str], *, at_once: bool = False) -> None:
    """uv can only forget all releases of a package. It waits for other uses of its cache, unless `at_once`."""
    with unused(cache_dir() / "downloads", wait=True):
        uv("cache", "clean", *(["--force"] if at_once else []), *sorted(names), variables={"UV_LOCK_TIMEOUT": "30"})


def _is_remote(package: Locked) -> bool:
    is_local = (package.location or "").startswith("file:") or (package.origin or "").startswith("local")
    return not (package.borrowed or is_local)


def _in_uv_cache(name: str, version: str) -> bool:
    """uv has no command that says. A change in its layout would cost no more than an overestimate."""
    places = [f"{source}/{name}/{version}" for source in ("pypi", "index/*", "url/*")]
    patterns = [*(f"wheels-v*/{place}[-+]*.http" for place in places), *(f"sdists-v*/{place}" for place in places)]
    return any(next(uv_cache_dir().glob(pattern), None) for pattern in patterns)
