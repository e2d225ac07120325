"""What a target's tests import only as they run. Learnt from its cells, and kept from one run to the next."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gpumatrix.machine.paths import cache_dir, write_atomically
from gpumatrix.model.digest import digest
from gpumatrix.model.target import Target


class Ahead:
    def __init__(self) -> None:
        self._names: dict[str, tuple[str, ...]] = {}
        self._changing = threading.Lock()

    def of(self, target: Target) -> tuple[str, ...]:
        if target.path not in self._names:
            kept: tuple[str, ...] = ()
            with suppress(OSError):
                kept = tuple(_path(target).read_text("utf-8").split())
            self._names.setdefault(target.path, kept)
        return self._names[target.path]

    def learn(self, target: Target, names: Iterable[str]) -> None:
        with self._changing:
            known = self.of(target)
            self._names[target.path] = tuple(dict.fromkeys((*known, *names)))
            if self._names[target.path] != known:
                with suppress(OSError):
                    write_atomically(_path(target), "\n".join(self._names[target.path]).encode())


def _path(target: Target) -> Path:
    return cache_dir() / "ahead" / digest(target.path, target.source_hash)
