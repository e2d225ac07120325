"""The user's own files, for machines that share no disk with this one."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from msgspec.structs import replace

from gpumatrix.machine.paths import CASES, cache_dir
from gpumatrix.model.cell import Cell
from gpumatrix.model.errors import UsageError
from gpumatrix.model.lock import Lock, Locked
from gpumatrix.model.target import Target
from gpumatrix.run.records import Work

BYTE_LIMIT, FILE_LIMIT = 100_000_000, 20_000
_LEFT_BEHIND = frozenset({".git", ".gpumatrix", ".nox", ".tox", "__pycache__", "node_modules"})

Luggage = dict[str, tuple[bytes, int]]  # a path here -> its content and mode


def pack(works: Iterable[Work], cwd: str, never: Collection[Path]) -> Luggage:
    """The working folder, the folders of targets, and local packages. The corpus is part of every installation."""
    roots: set[Path] = set()
    for work in works:
        roots |= set() if work.job.target.in_corpus else {Path(cwd), Path(work.job.target.path).parent}
        roots |= set(filter(None, map(_local, work.lock.packages.values())))
    skipped = {cache_dir(), *(folder.resolve() for folder in never)}
    sizes: dict[Path, int] = {}
    total = 0
    for root in sorted(roots):
        for path in _files(root, skipped):
            total += 0 if path in sizes else sizes.setdefault(path, path.stat().st_size)
            if total > BYTE_LIMIT or len(sizes) > FILE_LIMIT:
                raise UsageError(
                    f"{root} is too much to send to workers: the limit is {BYTE_LIMIT // 10**6} MB in {FILE_LIMIT:,} "
                    "files. Run from a smaller folder, and read large data from a path that workers have."
                )
    return {str(path): (path.read_bytes(), path.stat().st_mode & 0o777) for path in sizes}


def unpack(luggage: Luggage, root: Path) -> None:
    for name, (content, mode) in luggage.items():
        path = moved(name, root)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(mode)


def moved(path: str | Path, root: Path) -> Path:
    """Whole paths are mirrored, so that relative ones hold."""
    return root / Path(path).relative_to("/")


def moved_target(target: Target, root: Path) -> Target:
    path = CASES.joinpath(*Path(target.path).parts[-2:]) if target.in_corpus else moved(target.path, root)
    return replace(target, path=str(path))


def moved_packages(lock: Lock, root: Path) -> dict[str, Locked]:
    return {
        name: replace(package, location=moved(path, root).as_uri()) if (path := _local(package)) else package
        for name, package in lock.packages.items()
    }


def missed_file(cell: Cell, target: Target) -> str | None:
    """One that the cell looked for in vain on a worker, and that is here."""
    absent = (name for name, held in cell.inputs.items() if held is None)
    return next((name for name in absent if Path(target.path).parent.joinpath(name).is_file()), None)


def _local(package: Locked) -> Path | None:
    """Wheels from a folder of builds are gigabytes; workers read those where they are."""
    is_own = (package.origin or "").startswith("local") and package.location
    return Path(url2pathname(urlsplit(package.location).path)) if is_own and package.location else None


def _files(root: Path, skipped: Collection[Path]) -> Iterator[Path]:
    if root.is_file():
        yield root
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if _travels(Path(folder, name), skipped)]
        yield from (path for name in names if (path := Path(folder, name)).is_file())


def _travels(folder: Path, skipped: Collection[Path]) -> bool:
    is_made_by_a_tool = any((folder / mark).exists() for mark in ("pyvenv.cfg", "CACHEDIR.TAG"))
    return not (is_made_by_a_tool or folder.name in _LEFT_BEHIND or folder in skipped)
