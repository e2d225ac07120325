"""What a run will download, what the cache holds, and freeing it."""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from gpumatrix.envs.holding import unused
from gpumatrix.envs.install import MANIFEST, folder_of
from gpumatrix.envs.uv import uv_cache_dir
from gpumatrix.machine.paths import cache_dir
from gpumatrix.model.lock import Lock, Locked
from gpumatrix.plan.releases import Catalog


class Download(Struct, frozen=True):
    name: str
    version: str
    size: int | None


class Usage(Struct, frozen=True):
    folder: str
    environments: int
    own_bytes: int  # freed by pruning
    linked_bytes: int  # shared with uv's cache, and freed only when that is cleaned too
    uv_cache: str
    free_bytes: int


def downloads(locks: Iterable[Lock], catalog: Catalog) -> list[Download]:
    """Largest first."""
    every = [one for lock in locks for one in (lock, lock.builder) if one and not (folder_of(one) / MANIFEST).exists()]
    wanted = {(name, package.version): package for lock in every for name, package in lock.packages.items()}
    missing = {key: package for key, package in wanted.items() if _is_remote(package) and not _in_uv_cache(*key)}
    sizes = catalog.sizes(key for key, package in missing.items() if package.size is None and not package.location)
    found = [Download(*key, package.size or sizes.get(key)) for key, package in missing.items()]
    return sorted(found, key=lambda download: -(download.size or 0))


def _is_remote(package: Locked) -> bool:
    return not (
        package.borrowed or (package.location or "").startswith("file:") or (package.origin or "").startswith("local")
    )


def _in_uv_cache(name: str, version: str) -> bool:
    """uv has no command that says. This only informs, so a change in its layout costs no more than an overestimate."""
    places = [f"{source}/{name}/{version}" for source in ("pypi", "index/*", "url/*")]
    patterns = [*(f"wheels-v*/{place}[-+]*.http" for place in places), *(f"sdists-v*/{place}" for place in places)]
    return any(next(uv_cache_dir().glob(pattern), None) for pattern in patterns)


def usage() -> Usage:
    sizes: dict[int, tuple[int, int]] = {}  # by inode: bytes, and links not met in our cache
    for folder, _, names in os.walk(cache_dir()):
        for name in (".", *names):
            with suppress(OSError):
                status = os.lstat(os.path.join(folder, name))
                links = sizes.get(status.st_ino, (0, 1 if name == "." else status.st_nlink))[1]
                sizes[status.st_ino] = status.st_blocks * 512, links - 1
    existing = next(folder for folder in (cache_dir(), *cache_dir().parents) if folder.exists())
    return Usage(
        folder=str(cache_dir()),
        environments=len(_environments()),
        own_bytes=sum(size for size, elsewhere in sizes.values() if elsewhere <= 0),
        linked_bytes=sum(size for size, elsewhere in sizes.values() if elsewhere > 0),
        uv_cache=str(uv_cache_dir()),
        free_bytes=shutil.disk_usage(existing).free,
    )


def prune(unused_for_days: float) -> int:
    """Removes environments that no run is using, and then the bytecode that none links to. Returns how many."""
    removed = 0
    for folder in _environments():
        with suppress(BlockingIOError), unused(folder):
            manifest = folder / MANIFEST
            if not manifest.exists() or time.time() - manifest.stat().st_mtime >= unused_for_days * 86400:
                manifest.unlink(missing_ok=True)
                shutil.rmtree(folder)
                removed += 1
    linked = {link.readlink() for link in cache_dir().glob("envs/*/bytecode*/*") if link.is_symlink()}
    for folder in set(cache_dir().glob("bytecode/*")) - linked:
        if not _environments() or not (folder / "encodings").exists():  # the standard library's serves them all
            shutil.rmtree(folder, ignore_errors=True)
    return removed


def _environments() -> list[Path]:
    return list(cache_dir().glob("envs/[!.]*"))
