"""Modules imported ahead of time, and hidden until a cell imports them.

A cell must not be able to tell. So the modules are out of sys.modules until they are asked for, and the shortcut is
given up, for the harness to run the cell another way, if the cell has changed anything that their import could have
seen, or if it ends without having asked for them.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from .imports import DYNAMO, LAZY_LIBRARIES, Causes, Lookups, namespace_of
from .seal import Seal, Watch


class Hidden:
    """Importing one of them reveals those that its import would have loaded, and no others."""

    def __init__(self, installed: Collection[str], *, is_for_parent: bool) -> None:
        self._causes = Causes()
        self.lookups = Lookups(self._causes.note)
        self._installed = installed  # top-level names
        self._modules: dict[str, ModuleType] = {}
        self._waiting: set[str] = set()
        self._detached: set[str] = set()  # taken out of their packages
        self._wrapped: dict[str, tuple[object, object]] = {}  # torch's functions without and with torch._dynamo
        self._seal: Seal | None = None
        self._is_for_parent = is_for_parent
        self._checked_at: object = None
        self._is_checked = True

    def load(self, names: Sequence[str], *, optional: bool = False) -> None:
        """Leaves them, and those loaded before, in view until `hide`."""
        self._show(set(self._waiting))
        before, of_torch = set(sys.modules), dict(_torch())
        with self.lookups.installed(), self._causes.of_statements(), _without_collection():
            for name in names:
                try:
                    import_module(name)
                except ModuleNotFoundError as error:  # names are learnt on other releases too
                    if not (optional and f"{name}.".startswith(f"{error.name}.")):
                        raise
                self._causes.note_folders(name)
        for name in sorted(sys.modules.keys() - before):
            parent = name.rpartition(".")[0]
            if name not in self._causes.loaded and parent in self._modules:  # an alias, or a part of an extension
                self._causes.note(name, parent)
            if name in self._causes.loaded and self._is_to_hide(name):
                self._modules[name] = sys.modules[name]
        self._causes.note_order(names, self._modules.keys() - before)
        if DYNAMO in self._modules and DYNAMO not in before:
            self._wrapped = {
                key: (was, _torch()[key]) for key, was in of_torch.items() if _torch().get(key, was) is not was
            }

    def hide(self) -> None:
        for name, module in self._modules.items():
            parent, _, child = name.rpartition(".")
            comes_with_parent = parent in self._modules and name in self._causes.imports.get(parent, ())
            if not comes_with_parent and namespace_of(sys.modules.get(parent)).get(child) is module:
                del namespace_of(sys.modules[parent])[child]
                self._detached.add(name)
        for name in self._modules:
            sys.modules.pop(name, None)
        sys.path[:] = [folder for folder in sys.path if folder not in self._causes.folders]
        # Its wrappers import it when they are called, so it would seem to be needed by a cell that only sets a seed.
        _torch().update({key: was for key, (was, _) in self._wrapped.items()})
        self._waiting = set(self._modules)
        sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if finder is not self)]
        self._seal = Seal(self._installed, self.lookups.modules, self._modules)

    def rebase(self, moved: Callable[[str], str]) -> None:
        """After a fork has moved to its own environment and folders."""
        self._causes.folders = {moved(folder): how for folder, how in self._causes.folders.items()}
        if self._seal:
            self._seal.note_surroundings()

    def check_unchanged(self) -> None:
        if not self._is_checked and self._seal and (change := self._seal.broken_by()):
            Watch.give_up(change)
        self._is_checked = True

    def check_all_needed(self) -> None:
        tops = {name: name.partition(".")[0] for name in self._waiting}
        if unasked := [name for name, top in tops.items() if top in self._installed and top not in LAZY_LIBRARIES]:
            Watch.give_up(f"it never imported {min(unasked)}")

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._waiting:
            return None
        real = namespace_of(self._modules[name]).get("__spec__")
        if "." not in name and name not in self._installed and not _is_found(name, real):
            return None  # it may be from a folder that another hidden module puts on sys.path
        spec = ModuleSpec(name, _Revealer(self, name, real), origin=getattr(real, "origin", None))  # type: ignore[arg-type]
        spec.submodule_search_locations = getattr(real, "submodule_search_locations", None)
        return spec

    def reveal(self, name: str) -> None:
        brought = self._causes.brought_by(name, self._waiting)
        if brought is None:
            Watch.give_up(f"importing {name} first may be circular")
        brought &= self._waiting
        if stubs := [one for one in brought if one in sys.modules]:
            Watch.give_up(f"it has its own {min(stubs)}")
        if any(one.partition(".")[0] in self._installed for one in brought):
            self._is_checked = False
            # One line of a test may import a hundred modules. The first is checked now, and the others at its end.
            line = None if self._is_for_parent else self._line_of_the_test()
            if line is None or line != self._checked_at:
                self._checked_at = line
                self.check_unchanged()
        self._show(brought)
        sys.modules[name] = self._modules[name]

    def _show(self, names: set[str]) -> None:
        if not self._seal:
            return
        self._waiting -= names
        sys.modules.update({name: self._modules[name] for name in sorted(names)})
        for name in names & self._detached:
            parent, _, child = name.rpartition(".")
            if child not in (namespace := namespace_of(sys.modules.get(parent))):
                self._seal.snapshot.assign(namespace, child, self._modules[name])
        for folder, (importer, is_first) in self._causes.folders.items():
            if importer in names and folder not in sys.path:
                sys.path.insert(0 if is_first else len(sys.path), folder)
                self._seal.expect_folder(folder)
        for key, (was, wrapper) in self._wrapped.items() if DYNAMO in names else ():
            if _torch().get(key) is was:
                self._seal.snapshot.assign(_torch(), key, wrapper)
        if not self._waiting:
            sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]

    def _is_to_hide(self, name: str) -> bool:
        origin = getattr(namespace_of(sys.modules[name]).get("__spec__"), "origin", None)
        is_in_interpreter = origin in ("built-in", "frozen")
        # A parent's are imported before a test begins, and it has to adjust some of the standard library in each fork.
        return name.partition(".")[0] in self._installed or not (self._is_for_parent or is_in_interpreter)

    def _line_of_the_test(self) -> object:
        """Where the innermost code that is not a library's has got to."""
        frame: Any = sys._getframe()
        while frame:
            top = str(frame.f_globals.get("__name__")).partition(".")[0]
            if top not in self._installed and top not in (__package__, "importlib"):
                return frame.f_code, frame.f_lasti
            frame = frame.f_back
        return None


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


def _is_found(name: str, real: ModuleSpec | None) -> bool:
    found = PathFinder.find_spec(name)
    return bool(found and real and found.origin == real.origin)


def _torch() -> dict[str, Any]:
    return namespace_of(sys.modules.get("torch"))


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
