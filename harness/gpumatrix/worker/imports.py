"""Watches imports: what was looked for, what a test imported as it ran, and which import caused which."""

from __future__ import annotations

import builtins
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

# They import their parts on first use by design, in whatever order a program happens to need them.
LAZY_LIBRARIES = ("transformers", "diffusers")
DYNAMO = "torch._dynamo"


class Lookups:
    """First on sys.meta_path, it sees each import and each question to importlib.metadata, and answers none."""

    def __init__(self, on_import: Callable[[str], None]) -> None:
        """`on_import` is told of each module that is about to load."""
        self.modules: set[str] = set()
        self.distributions: set[str | None] = set()  # None stands for all of them
        self._on_import = on_import

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        self.modules.add(name)
        asking = sys._getframe(1).f_back
        if asking and asking.f_code.co_name == "_find_and_load_unlocked":  # not importlib.util.find_spec
            self._on_import(name)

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


class Causes:
    """What the import of each module brings with it. It may miss a cause, which costs only a rerun."""

    def __init__(self) -> None:
        self.imports: dict[str | None, dict[str, None]] = defaultdict(dict)  # in order
        self.loaded: set[str] = set()  # as against put into sys.modules by other code
        self.folders: dict[str, tuple[str | None, bool]] = {}  # added to sys.path: by whom, and whether in front
        self._circles: set[tuple[str, str]] = set()  # a module, and one that it got half made
        self._path: list[str] = []

    def note(self, name: str, importer: str | None = None) -> None:
        self.loaded.add(name)
        self.imports[importer or being_imported()][name] = None

    def note_order(self, names: Sequence[str], among: Collection[str]) -> None:
        """Importing `names` in turn has worked, so each circle does when it is entered that way."""
        self._circles |= self._replay(names, among)[1]

    def brought_by(self, name: str, among: Collection[str]) -> set[str] | None:
        """None if it would come into a circle of imports by a way that has not been tried, and may fail."""
        brought, circles = self._replay([name], among)
        return brought if circles <= self._circles else None

    def _replay(self, names: Sequence[str], among: Collection[str]) -> tuple[set[str], set[tuple[str, str]]]:
        is_running: dict[str, bool] = {}
        circles = set()

        def run(one: str) -> None:
            # An import that failed half way is not among the modules, but may have left some.
            if one in is_running or not (one in among or (one in self.loaded and one not in sys.modules)):
                return
            run(one.rpartition(".")[0])
            if one not in is_running:  # or its package has imported it
                is_running[one] = True
                for other in self.imports.get(one, ()):
                    if other not in is_running:
                        run(other)
                    elif is_running[other]:
                        circles.add((one, other))
                is_running[one] = False

        for name in names:
            run(name)
        return set(is_running), circles

    @contextmanager
    def of_statements(self) -> Iterator[None]:
        """No finder hears of a statement whose module has been loaded already."""
        real, self._path = builtins.__import__, list(sys.path)

        def watched(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
            if builtins.__import__ is real:  # a library has kept this function
                return real(name, globals, locals, fromlist, level)
            importer = (_initializing(globals) if globals and globals is locals else None) or being_imported()
            self.note_folders(importer)
            module = real(name, globals, locals, fromlist, level)
            name = namespace_of(module).get("__name__", "") if level else name
            self.note_folders(name)
            for one in filter(self.loaded.__contains__, (name, *(f"{name}.{part}" for part in fromlist or ()))):
                self.imports[importer][one] = None
            return module

        builtins.__import__ = watched
        try:
            yield
        finally:
            if builtins.__import__ is watched:
                builtins.__import__ = real

    def note_folders(self, importer: str | None) -> None:
        if sys.path != self._path:
            self.folders.update({one: (importer, one == sys.path[0]) for one in sys.path if one not in self._path})
            self._path = list(sys.path)


def namespace_of(module: object) -> dict[str, Any]:
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}


def being_imported() -> str | None:
    """The innermost module whose body is running."""
    frame: Any = sys._getframe(1)
    while frame:
        if frame.f_code.co_name == "<module>" and (name := _initializing(frame.f_globals)):
            return name
        frame = frame.f_back
    return None


def _initializing(namespace: dict[str, Any]) -> str | None:
    spec: Any = namespace.get("__spec__")
    return str(spec.name) if getattr(spec, "_initializing", False) else None
