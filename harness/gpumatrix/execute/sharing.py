"""How much start-up a cell shares with others. The worker gives up any of it that might change the outcome."""

import threading
from collections.abc import Hashable, Iterable
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

import msgspec
from msgspec import Struct

from gpumatrix.execute.prelude import prelude_of
from gpumatrix.execute.task import Conditions, Task, conftests
from gpumatrix.machine.paths import cache_dir, write_atomically
from gpumatrix.model.digest import digest
from gpumatrix.model.outcome import WorkerReport
from gpumatrix.model.target import Target
from gpumatrix.worker.imports import DYNAMO, LAZY_LIBRARIES

_LATE_LINES = msgspec.json.Decoder(tuple[str | None, tuple[str, ...]])


class Level(IntEnum):
    """Each includes those before it. A cell that gives one up is tried with the one before."""

    NOTHING = 0
    COLLECTION = 1  # a file is collected once, and each test is a fork
    TORCH = 2  # in a fork of a process that has imported torch
    AHEAD = 3  # and what its tests import as they run is imported before they are forked


class Shared(Struct, frozen=True):
    level: Level = Level.NOTHING
    preload: tuple[str, ...] = ()  # for a parent that many environments share
    expected: tuple[str, ...] = ()  # what will probably be imported, and is worth compiling beforehand
    ahead: tuple[str, ...] = ()  # for all tests of the file
    late: tuple[str, ...] = ()  # for this test

    @property
    def imports(self) -> dict[str, object]:
        return {"ahead": self.ahead, "late": self.late}


class Sharing:
    def __init__(self, conditions: Conditions) -> None:
        self._conditions = conditions
        self._given_up: dict[Hashable, Level] = {}
        self._ahead: dict[str, tuple[str, ...]] = {}
        self._late: dict[Path, _Late] = {}
        self._changing = threading.Lock()

    def most_for(self, task: Task) -> Shared:
        target = task.job.target
        prelude = prelude_of(target, conftests(target, self._conditions), task.environment.modules)
        if not prelude.libraries:
            return Shared()
        most = Level.AHEAD if prelude.may_import_ahead else Level.TORCH
        level = min(most, *(self._given_up.get(_scope(task, test), most) for test in (None, task.test)))
        preload = prelude.through_torch if level >= Level.TORCH else ()
        # Nearly any use of these imports torch._dynamo, or sympy, which is most of it.
        uses_dynamo = any(name.partition(".")[0] in LAZY_LIBRARIES for name in prelude.libraries)
        expected = (*preload, DYNAMO) if uses_dynamo else preload
        if level < Level.AHEAD:
            return Shared(level, preload, expected)
        return Shared(level, preload, expected, self._learnt(target), self._late_of(task).likely(task.test))

    def in_order(self, task: Task, tests: Iterable[str]) -> list[str]:
        """Tests that import the same come together, beginning with those like the one that has just run."""
        late = self._late_of(task)
        return sorted(tests, key=lambda test: (late.likely(test) != late.likely(task.test), late.likely(test)))

    def give_up(self, task: Task, test: str | None, shared: Shared) -> None:
        """With no `test`, for all of the target's."""
        if shared.late:
            self._late_of(task).was_wrong(task.test)
        else:
            self._given_up[_scope(task, test)] = Level(max(shared.level - 1, 0))

    def learn(self, task: Task, report: WorkerReport) -> None:
        """What a test imported as it ran; kept from one run to the next."""
        target = task.job.target
        with self._changing, suppress(OSError):
            known = self._learnt(target)
            self._ahead[target.path] = tuple(dict.fromkeys((*known, *report.lazy_imports)))
            if self._ahead[target.path] != known:
                write_atomically(_kept_in(cache_dir(), target), "\n".join(self._ahead[target.path]).encode())
            for test in {task.test, report.test} if len(report.tests) > 1 else ():
                self._late_of(task).learn(test, report.late_imports)

    def _learnt(self, target: Target) -> tuple[str, ...]:
        if target.path not in self._ahead:
            kept: tuple[str, ...] = ()
            with suppress(OSError):
                kept = tuple(_kept_in(cache_dir(), target).read_text("utf-8").split())
            self._ahead.setdefault(target.path, kept)
        return self._ahead[target.path]

    def _late_of(self, task: Task) -> "_Late":
        path = _kept_in(Path(task.environment.folder), task.job.target)
        return self._late.get(path) or self._late.setdefault(path, _Late(path))


class _Late:
    """The large parts of torch that each test of one file imports in one environment."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._known: dict[str | None, tuple[str, ...]] = {}  # None: whichever test came first
        self._latest: tuple[str, ...] = ()
        self._may_guess = True
        with suppress(OSError, msgspec.DecodeError):
            self._known.update(_LATE_LINES.decode_lines(path.read_bytes()))

    def likely(self, test: str | None) -> tuple[str, ...]:
        return self._known.get(test, self._latest if self._may_guess else ())

    def was_wrong(self, test: str | None) -> None:
        self._may_guess = False
        self._known.pop(test, None)

    def learn(self, test: str | None, names: tuple[str, ...]) -> None:
        self._latest = names
        if self._known.get(test) != names:
            self._known[test] = names
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                file.write(msgspec.json.encode((test, names)) + b"\n")


def _scope(task: Task, test: str | None) -> Hashable:
    """How far a lesson reaches: with another torch, other things are imported late."""
    return task.job.target.path, task.environment.versions.get("torch"), test


def _kept_in(folder: Path, target: Target) -> Path:
    return folder / "ahead" / digest(target.path, target.source_hash)
