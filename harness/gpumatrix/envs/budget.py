"""The disk budget. It covers uv's downloads too, since removing an environment of links frees nothing."""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress

from gpumatrix.envs import manifest
from gpumatrix.envs.disk import remove, remove_unused_bytecode
from gpumatrix.envs.downloads import forget_downloads, not_downloaded
from gpumatrix.envs.holding import exclusively
from gpumatrix.envs.uv import UvFailed
from gpumatrix.machine.paths import cache_dir
from gpumatrix.model.errors import UsageError
from gpumatrix.model.lock import Environment, Lock

SETTING = "GPUMATRIX_DISK_BUDGET"
KEPT_FREE = 3 * 10**9  # by default, the budget is whatever leaves this much
UNPACKED_PER_BYTE = 2.2
WHOLE_TORCH = 7 * 10**9  # with its CUDA libraries
USUAL_SIZES = {"torch": 1800 * 10**6, "triton": 700 * 10**6, "nvidia": 300 * 10**6}  # for locks without sizes
FOLDERS_AND_BYTECODE = 500  # for each file of an environment
WORTH_FORGETTING = 0.002  # of the space to be found; small downloads stay in uv's cache


def make_room(locks: Sequence[Lock]) -> bool:
    """Removes the environments longest unused, and their downloads, until `locks` fit. False if they do not yet."""
    budget = stated_budget()
    cache_dir().mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(cache_dir()).free
    if budget is None and free > KEPT_FREE + WHOLE_TORCH * len(locks):
        return True
    with exclusively(cache_dir() / "budget"):
        present = {folder: found for folder in manifest.folders() if (found := manifest.read(folder))}
        room = _size(present.values()) + free - KEPT_FREE if budget is None else budget
        room -= _still_to_come(locks)
        excess, before = _size(present.values()) - room, _copies(present.values())
        wanted = {manifest.folder_of(one) for lock in locks for one in (lock, lock.builder) if one}
        needed = {item for lock in locks for item in lock.versions.items()}
        # Those that hold the wanted torch go last: its download would stay in use.
        for folder in sorted(
            set(present) - wanted, key=lambda one: (_has_torch(present[one], needed), manifest.last_used(one))
        ):
            # uv forgets every release of a package at once, the wanted one too, so make room for a good while.
            spare = WHOLE_TORCH if excess > 0 and not _has_torch(present[folder], needed) else 0
            if _size(present.values()) <= room - spare:
                break
            if remove(folder):
                del present[folder]
        kept = _copies(present.values())
        freed = {key: size for key, size in before.items() if key not in kept and key[:2] not in needed}
        if names := {name for (name, _, _), size in freed.items() if size > excess * WORTH_FORGETTING}:
            remove_unused_bytecode()
            with suppress(UvFailed):  # someone else is using uv's cache
                forget_downloads(names)
        return _size(present.values()) <= room


def stated_budget() -> int | None:
    if not (text := os.environ.get(SETTING)):
        return None
    spelt = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([KMGT])(I?)B?", text.strip().upper())
    if not spelt:
        raise UsageError(f"{SETTING}={text} is not a size; write it as 25GB")
    return int(float(spelt[1]) * (1024 if spelt[3] else 1000) ** ("KMGT".index(spelt[2]) + 1))


def _copies(environments: Iterable[Environment]) -> dict[tuple[str, str, int], int]:
    """Bytes by name, version and inode: links count once, copies each time."""
    return {
        (name, one.versions[name], inode): size for one in environments for name, (inode, size) in one.footprint.items()
    }


def _size(environments: Iterable[Environment]) -> int:
    environments = list(environments)
    return sum(_copies(environments).values()) + FOLDERS_AND_BYTECODE * sum(one.files for one in environments)


def _still_to_come(locks: Sequence[Lock]) -> int:
    return sum(
        int(package.size * UNPACKED_PER_BYTE) if package.size else USUAL_SIZES.get(name.partition("-")[0], 0)
        for (name, _), package in not_downloaded(locks).items()
    )


def _has_torch(environment: Environment, needed: set[tuple[str, str]]) -> bool:
    return ("torch", environment.versions.get("torch", "")) in needed
