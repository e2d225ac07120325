"""How much start-up a cell shares with others. The worker gives up any of it that might change the outcome."""

import threading
from collections.abc import Hashable, Iterable
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from msgspec import Struct

from gpumatrix.execute.prelude import prelude_of
from gpumatrix.execute.task import Conditions, Task, conftests
from gpumatrix.machine.paths import cache_dir, write_atomically
from gpumatrix.model.digest import digest
from gpumatrix.model.target import Target
from gpumatrix.worker.hidden import DYNAMO, LAZY_LIBRARIES


class Level(IntEnum):
    """Each includes those before it. A cell that gives one up is tried with the one before."""

    NOTHING = 0
    COLLECTION = 1  # a file is collected once, and each test is a fork
    TORCH = 2  # in a fork of a process that has imported torch
    AHEAD = 3  # and what its tests import as they run is imported before they are forked


class Shared(Struct, frozen=True):
    level: Level = Level.NOTHING
    preload: tuple[str, ...] = ()  # for a parent that many environments share
    ahead: tuple[str, ...] = ()
    on_a_guess: bool = False  # it preloads torch._dynamo, which nearly any use of transformers or diffusers imports


class Sharing:
    def __init__(self, conditions: Conditions) -> None:
        self._conditions = conditions
        self._given_up: dict[Hashable, Level] = {}
        self._ahead: dict[str, tuple[str, ...]] = {}
        self._wrong_guesses: set[Hashable] = set()
        self._changing = threading.Lock()

    def most_for(self, task: Task) -> Shared:
        target = task.job.target
        prelude = prelude_of(target, conftests(target, self._conditions), task.environment.modules)
        if not prelude.libraries:
            return Shared()
        most = Level.AHEAD if prelude.may_import_ahead else Level.TORCH
        level = min(most, *(self._given_up.get(_scope(task, test), most) for test in (None, task.test)))
        ahead = self._learnt(target) if level is Level.AHEAD else ()
        preload = prelude.through_torch if level >= Level.TORCH else ()
        is_likely = any(name.partition(".")[0] in LAZY_LIBRARIES for name in prelude.libraries)
        has_reason = (is_likely and _scope(task, None) not in self._wrong_guesses) or DYNAMO in ahead
        if preload and level is Level.AHEAD and has_reason and _scope(task, task.test) not in self._wrong_guesses:
            return Shared(level, (*preload, DYNAMO), ahead, on_a_guess=True)
        return Shared(level, preload, tuple(name for name in ahead if name != DYNAMO))

    def give_up(self, task: Task, test: str | None, shared: Shared) -> None:
        """With no `test`, for all of the target's."""
        if shared.on_a_guess:
            self._wrong_guesses |= {_scope(task, None), _scope(task, test)}
        else:
            self._given_up[_scope(task, test)] = Level(max(shared.level - 1, 0))

    def learn(self, target: Target, lazy_imports: Iterable[str]) -> None:
        """What a test imported as it ran; kept from one run to the next."""
        with self._changing:
            known = self._learnt(target)
            self._ahead[target.path] = tuple(dict.fromkeys((*known, *lazy_imports)))
            if self._ahead[target.path] != known:
                with suppress(OSError):
                    write_atomically(_kept_in(target), "\n".join(self._ahead[target.path]).encode())

    def _learnt(self, target: Target) -> tuple[str, ...]:
        if target.path not in self._ahead:
            kept: tuple[str, ...] = ()
            with suppress(OSError):
                kept = tuple(_kept_in(target).read_text("utf-8").split())
            self._ahead.setdefault(target.path, kept)
        return self._ahead[target.path]


def _scope(task: Task, test: str | None) -> Hashable:
    """How far a lesson reaches: with another torch, other things are imported late."""
    return task.job.target.path, task.environment.versions.get("torch"), test


def _kept_in(target: Target) -> Path:
    return cache_dir() / "ahead" / digest(target.path, target.source_hash)
