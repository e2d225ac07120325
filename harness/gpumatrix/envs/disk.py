"""What the cache holds, and freeing it."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from gpumatrix.envs import integrity, manifest
from gpumatrix.envs.holding import unused
from gpumatrix.envs.uv import uv_cache_dir
from gpumatrix.machine.paths import cache_dir


class Usage(Struct, frozen=True):
    folder: str
    environments: int
    own_bytes: int  # freed by pruning
    linked_bytes: int  # shared with uv's cache, and freed only when that is cleaned too
    uv_cache: str
    free_bytes: int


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
        environments=len(manifest.folders()),
        own_bytes=sum(size for size, elsewhere in sizes.values() if elsewhere <= 0),
        linked_bytes=sum(size for size, elsewhere in sizes.values() if elsewhere > 0),
        uv_cache=str(uv_cache_dir()),
        free_bytes=shutil.disk_usage(existing).free,
    )


def prune(unused_for_days: float) -> int:
    """Returns how many environments went."""
    old = [
        folder for folder in manifest.folders() if time.time() - manifest.last_used(folder) >= unused_for_days * 86400
    ]
    removed = sum(map(remove, old))
    remove_unused_bytecode()
    return removed


def remove(folder: Path) -> bool:
    """Unless a run is using it."""
    with suppress(BlockingIOError), unused(folder):
        if (found := manifest.read(folder)) and not integrity.is_intact(found):
            integrity.condemn(found)  # the last chance to learn that uv's cache is damaged too
        manifest.withdraw(folder)
        shutil.rmtree(folder, ignore_errors=True)
        return True
    return False


def remove_unused_bytecode() -> None:
    linked = {link.readlink() for link in cache_dir().glob("envs/*/bytecode*/*") if link.is_symlink()}
    for folder in set(cache_dir().glob("bytecode/*")) - linked:
        is_everyones = folder.name == "worker" or (folder / "encodings").exists()
        if not (is_everyones and manifest.folders()):
            shutil.rmtree(folder, ignore_errors=True)
