"""Whether an environment still holds what was installed.

Its files are hard links into uv's cache, so a write to one reaches that cache and every environment that shares it.
Read-only bits would not stop root.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gpumatrix.envs import manifest
from gpumatrix.envs.downloads import forget_downloads
from gpumatrix.envs.uv import UvFailed
from gpumatrix.model.digest import digest
from gpumatrix.model.lock import Environment

_NOT_WATCHED = ("__pycache__", "include")  # torch's headers are two thirds of its files


def state_of(site: Path) -> str:
    return digest(sorted((path, status.st_size, status.st_mtime_ns) for path, status in files_in(str(site))))


def files_in(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    waiting = [folder]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield entry.path, entry.stat()
                elif entry.name not in _NOT_WATCHED:
                    waiting.append(entry.path)


def is_current(environment: Environment) -> bool:
    """False once it has been found damaged or made anew, by any run."""
    found = manifest.read(Path(environment.folder))
    return found is not None and found.made == environment.made


def is_intact(environment: Environment) -> bool:
    return os.path.exists(environment.python) and state_of(Path(environment.site)) == environment.state


def condemn(environment: Environment) -> None:
    """Withdraws a damaged environment, with all else that the damage has reached."""
    written = [
        os.path.relpath(path, environment.site)
        for path, status in files_in(environment.site)
        if status.st_mtime_ns > environment.made and (status.st_nlink > 1 or os.path.islink(path))
    ]
    tops = {path.partition("/")[0] for path in written}
    names = {environment.modules.get(top.partition(".")[0]) or _name_in(top) for top in tops} & set(
        environment.versions
    )
    if names:
        for folder in manifest.folders():  # whatever the release: uv also links identical files across them
            other = manifest.read(folder) if str(folder) != environment.folder else None
            if other and not names.isdisjoint(other.versions):
                manifest.withdraw(folder)
        try:
            forget_downloads(names, at_once=True)
        except UvFailed as failure:
            raise failure.explained(resolving=False) from None
    manifest.withdraw(Path(environment.folder))  # last, so that a killed run leaves the next to find the damage again


def _name_in(folder: str) -> str:
    """Of `name-1.0.dist-info` or `name.libs`."""
    return folder.partition("-")[0].partition(".")[0].replace("_", "-").lower()
