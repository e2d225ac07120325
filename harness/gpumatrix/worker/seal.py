"""Whether a cell has changed anything that an import made ahead of time could have seen."""

from __future__ import annotations

import builtins
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from importlib.machinery import PathFinder
from typing import Any, NoReturn

from .imports import LAZY_LIBRARIES, namespace_of
from .snapshot import Snapshot


class Watch:
    """What the process has done that an import could notice. `Record` fills it in from audit events."""

    variables_set = 0
    give_up: Callable[[str], NoReturn]


class Seal:
    """The state in which the hidden modules were imported."""

    def __init__(self, installed: Collection[str], looked_up: Collection[str], hidden: Mapping[str, object]) -> None:
        self.snapshot = Snapshot(_namespaces({**sys.modules, **hidden}, installed))
        self._tops = {name.partition(".")[0] for name in looked_up}
        self._not_found = {name for name in self._tops if name not in sys.modules and name not in hidden}
        self._present = {name: sys.modules.get(name, self) for name in self._tops}
        self._import = builtins.__import__
        self._finders = list(sys.meta_path)
        self._errors = _error_filters()
        self._defaults = _torch_defaults()
        self.note_surroundings()

    def note_surroundings(self) -> None:
        self._variables_set = Watch.variables_set
        self._path = set(sys.path)

    def expect_folder(self, folder: str) -> None:
        self._path.add(folder)

    def broken_by(self) -> str | None:
        if Watch.variables_set != self._variables_set:
            return "it set an environment variable"
        if builtins.__import__ is not self._import or any(map(self._is_foreign, sys.meta_path[: _path_finder()])):
            return "it changed the import system"
        if any(entry not in self._errors for entry in _error_filters()):
            return "it turned warnings into errors"
        if self._defaults and _torch_defaults() != self._defaults:
            return "it changed torch's default dtype or device"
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
        for name, was_replaced in self.snapshot.changes():
            if was_replaced or name.partition(".")[0] not in LAZY_LIBRARIES:  # they cache what they have looked up
                return f"it patched {name}"
        return None

    def _is_foreign(self, finder: object) -> bool:
        ours = type(finder).__module__.startswith((f"{__package__}.", "_pytest.assertion."))
        return not ours and finder not in self._finders


def _namespaces(modules: Mapping[str, object], installed: Collection[str]) -> dict[str, dict[str, Any]]:
    """Those that a test would patch. Comparing all of torch's would cost more than the test."""

    def is_watched(name: str) -> bool:
        top = name.partition(".")[0]
        if top in ("pytest", "_pytest", "pluggy"):
            return False
        public = "._" not in name and name.count(".") <= 2
        return top in LAZY_LIBRARIES or (public and (top in installed or top == "importlib"))

    return {name: namespace_of(module) for name, module in modules.items() if is_watched(name)}


def _was_really_imported(name: str, module: object) -> bool:
    spec = namespace_of(module).get("__spec__")
    return bool(spec and (spec.origin or spec.submodule_search_locations) and spec.name == name)


def _importable(folder: str) -> Iterator[str]:
    for name in os.listdir(folder):
        if name.endswith((".py", ".so")) or os.path.exists(os.path.join(folder, name, "__init__.py")):
            yield name


def _path_finder() -> int:
    return next((place for place, finder in enumerate(sys.meta_path) if finder is PathFinder), len(sys.meta_path))


def _torch_defaults() -> list[object]:
    """A default device is a mode on torch's function stack."""
    core = namespace_of(sys.modules.get("torch._C"))
    return [core[reader]() for reader in ("get_default_dtype", "_len_torch_function_stack") if reader in core]


def _error_filters() -> list[object]:
    return [entry for entry in warnings.filters if entry[0] == "error"]
