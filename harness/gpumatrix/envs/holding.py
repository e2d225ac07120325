"""Locks on a folder of the cache, between threads and between runs. The kernel frees them when a run is killed."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def exclusively(folder: Path) -> Iterator[int]:
    """For making `folder`."""
    with _locked(folder, "making", fcntl.LOCK_EX) as descriptor:
        yield descriptor


@contextmanager
def in_use(folder: Path) -> Iterator[None]:
    with _locked(folder, "used", fcntl.LOCK_SH):
        yield


@contextmanager
def unused(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Raises BlockingIOError if any run is using `folder`, unless it is to `wait`."""
    with _locked(folder, "used", fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB)):
        yield


@contextmanager
def _locked(folder: Path, purpose: str, mode: int) -> Iterator[int]:
    path = folder.parent / ".locks" / f"{folder.name}.{purpose}"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        fcntl.flock(file, mode)
        yield file.fileno()
