"""Modules imported ahead of time, and hidden until a cell imports them.

A cell must not be able to tell. So the modules are out of sys.modules until they are asked for, and the shortcut is
given up, for the harness to run the cell another way, if the cell has changed anything that their import could have
seen, or if it ends without having asked for them.
"""

from __future__ import annotations

import builtins
import gc
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, NoReturn

from .snapshot import Snapshot

# They import their parts on first use by design, in whatever order a program happens to need them.
LAZY_LIBRARIES = ("transformers", "diffusers")
DYNAMO = "torch._dynamo"


class Watch:
    """What the process has done that an import could notice. `Record` fills it in from audit events."""

    variables_set = 0
    give_up: Callable[[str], NoReturn]


class Lookups:
    """First on sys.meta_path, it sees each import and each question to importlib.metadata, and answers none."""

    def __init__(self) -> None:
        self.modules: dict[str, None] = {}
        self.distributions: set[str | None] = set()  # None stands for all of them
        self.lazy_roots: list[str] | None = None  # imports that no other import caused, where they are wanted
        self.known: Collection[str] = ()

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        self.modules[name] = None
        is_lazy = name == DYNAMO or name.partition(".")[0] in LAZY_LIBRARIES
        if is_lazy and self.lazy_roots is not None and name not in self.known and not _inside_an_import():
            self.lazy_roots.append(name)

    def find_distributions(self, context: Any = None) -> tuple[()]:
        self.distributions.add(getattr(context, "name", None))
        return ()

    @contextmanager
    def installed(self) -> Iterator[None]:
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]


class Hidden:
    """Stages of modules. Importing any module of a stage reveals it, and the stages before it."""

    def __init__(self, installed: Collection[str]) -> None:
        self.lookups = Lookups()
        self._installed = installed  # top-level names; the standard library is never hidden
        self._stages: list[dict[str, ModuleType]] = []
        self._stage_of: dict[str, int] = {}
        self._revealed = 0
        self._seal: _Seal | None = None
        self._check_on_reveal = False

    def load(self, names: Sequence[str], *, optional: bool = False) -> None:
        """Leaves them, and the earlier stages, in view until `hide`."""
        self._reveal_through(len(self._stages) - 1)
        before = set(sys.modules)
        with self.lookups.installed(), _without_collection():
            for name in names:
                try:
                    import_module(name)
                except ModuleNotFoundError as error:  # names are learnt on other releases too
                    if not (optional and f"{name}.".startswith(f"{error.name}.")):
                        raise
                appeared = sys.modules.keys() - before
                before |= appeared
                if new := sorted(key for key in appeared if key.partition(".")[0] in self._installed):
                    self._stage_of.update(dict.fromkeys(new, len(self._stages)))
                    self._stages.append({key: sys.modules[key] for key in new})

    def hide(self, *, check_on_reveal: bool) -> None:
        namespaces = _namespaces(self._installed)
        for stage in self._stages:
            for name, module in stage.items():
                parent, _, child = name.rpartition(".")
                if parent not in stage and _namespace(sys.modules.get(parent)).get(child) is module:
                    del _namespace(sys.modules[parent])[child]
        for name in self._stage_of:
            sys.modules.pop(name, None)
        self._revealed, self._check_on_reveal = 0, check_on_reveal
        sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if finder is not self)]
        self._seal = _Seal(namespaces, self.lookups.modules, self._stage_of)

    def rebase(self) -> None:
        """After a fork has moved to its own environment and folders."""
        if self._seal:
            self._seal.note_surroundings()

    def check_unchanged(self) -> None:
        if self._stages and self._seal and (change := self._seal.broken_by()):
            Watch.give_up(change)

    def check_all_needed(self) -> None:
        for stage in self._stages[self._revealed :]:
            if unasked := next((name for name in stage if name.partition(".")[0] not in LAZY_LIBRARIES), None):
                Watch.give_up(f"it never imported {unasked}")

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if self._stage_of.get(name, -1) < self._revealed:
            return None
        real = _namespace(self._stages[self._stage_of[name]][name]).get("__spec__")
        spec = ModuleSpec(name, _Revealer(self, name, real), origin=getattr(real, "origin", None))  # type: ignore[arg-type]
        spec.submodule_search_locations = getattr(real, "submodule_search_locations", None)
        return spec

    def reveal(self, name: str) -> None:
        if self._check_on_reveal:
            self.check_unchanged()
        self._reveal_through(self._stage_of[name])
        sys.modules[name] = self._stages[self._stage_of[name]][name]

    def _reveal_through(self, last: int) -> None:
        for stage in self._stages[self._revealed : last + 1]:
            sys.modules.update(stage)
            for name, module in stage.items():
                parent, _, child = name.rpartition(".")
                if parent not in stage:
                    _namespace(sys.modules.get(parent)).setdefault(child, module)
        self._revealed = max(self._revealed, last + 1)
        if self._revealed == len(self._stages):
            sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]


class _Revealer:
    """The loader of a hidden module. `find_spec` alone, as a test for a package, reveals nothing."""

    def __init__(self, hidden: Hidden, name: str, real: ModuleSpec | None) -> None:
        self._hidden, self._name, self._real = hidden, name, real

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        del sys.modules[self._name]  # importlib hands back whatever takes this one's place
        self._hidden.reveal(self._name)

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._real and self._real.loader, attribute)


class _Seal:
    """The state in which the hidden modules were imported."""

    def __init__(
        self, namespaces: dict[str, dict[str, Any]], looked_up: Collection[str], hidden: Collection[str]
    ) -> None:
        self._snapshot = Snapshot(namespaces)
        self._tops = {name.partition(".")[0] for name in looked_up}
        self._not_found = {name for name in self._tops if name not in sys.modules and name not in hidden}
        self._present = {name: sys.modules.get(name, self) for name in self._tops}
        self._import = builtins.__import__
        self._finders = list(sys.meta_path)
        self._errors = _error_filters()
        self.note_surroundings()

    def note_surroundings(self) -> None:
        self._variables_set = Watch.variables_set
        self._path = set(sys.path)

    def broken_by(self) -> str | None:
        if Watch.variables_set != self._variables_set:
            return "it set an environment variable"
        if builtins.__import__ is not self._import or any(map(self._is_foreign, sys.meta_path[: _path_finder()])):
            return "it changed the import system"
        if any(entry not in self._errors for entry in _error_filters()):
            return "it turned warnings into errors"
        last = max((place for place, folder in enumerate(sys.path) if folder in self._path), default=len(sys.path))
        for folder in set(sys.path) - self._path:
            # A folder at the end, as setuptools adds one, can only supply what was looked for in vain.
            at_stake = self._tops if sys.path.index(folder) < last else self._not_found
            with suppress(OSError):
                if shadow := at_stake.intersection(name.partition(".")[0] for name in _importable(folder or ".")):
                    return f"it has its own {min(shadow)}"
        for name, was in self._present.items():
            now = sys.modules.get(name, self)
            if now is not was and not _was_really_imported(name, now):
                return f"it replaced {name} in sys.modules"
        for name, was_replaced in self._snapshot.changes():
            if was_replaced or name.partition(".")[0] not in LAZY_LIBRARIES:  # they cache what they have looked up
                return f"it patched {name}"
        return None

    def _is_foreign(self, finder: object) -> bool:
        ours = isinstance(finder, (Hidden, Lookups)) or type(finder).__name__ == "AssertionRewritingHook"
        return not ours and finder not in self._finders


@contextmanager
def _without_collection() -> Iterator[None]:
    """Imports make many objects and little garbage. Not `gc.disable`, which a library may call for itself."""
    usual = gc.get_threshold()
    gc.set_threshold(0)
    try:
        yield
    finally:
        gc.freeze()
        if gc.get_threshold()[0] == 0:
            gc.set_threshold(*usual)


def _namespace(module: object) -> dict[str, Any]:
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}


def _namespaces(installed: Collection[str]) -> dict[str, dict[str, Any]]:
    """Those that a test would patch. Comparing all of torch's would cost more than the test."""

    def is_watched(name: str) -> bool:
        top = name.partition(".")[0]
        if top in ("pytest", "_pytest", "pluggy"):
            return False
        public = "._" not in name and name.count(".") <= 2
        return top in LAZY_LIBRARIES or (public and (top in installed or top == "importlib"))

    return {name: _namespace(module) for name, module in list(sys.modules.items()) if is_watched(name)}


def _was_really_imported(name: str, module: object) -> bool:
    spec = _namespace(module).get("__spec__")
    return bool(spec and (spec.origin or spec.submodule_search_locations) and spec.name == name)


def _importable(folder: str) -> Iterator[str]:
    for name in os.listdir(folder):
        if name.endswith((".py", ".so")) or os.path.exists(os.path.join(folder, name, "__init__.py")):
            yield name


def _path_finder() -> int:
    return next((place for place, finder in enumerate(sys.meta_path) if finder is PathFinder), len(sys.meta_path))


def _error_filters() -> list[object]:
    return [entry for entry in warnings.filters if entry[0] == "error"]


def _inside_an_import() -> bool:
    frame: Any = sys._getframe()
    while frame:
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
            return True
        frame = frame.f_back
    return False
