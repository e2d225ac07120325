"""Which modules have been patched since a given moment."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from .imports import LAZY_LIBRARIES


class Snapshot:
    def __init__(self, namespaces: dict[str, dict[str, Any]]) -> None:
        distinct = {id(namespace): (name, namespace) for name, namespace in namespaces.items()}  # some are aliases
        self._place = {identity: at for at, identity in enumerate(distinct)}
        self._kept = [(name, namespace, namespace.copy()) for name, namespace in distinct.values()]
        # Comparing a dict counts references to its values, and a fork pays for that with a copy of their pages.
        self._counters = [_counter(namespace) for _, namespace in distinct.values()] if _HAS_COUNTERS else []
        self._counts = [counter.value for counter in self._counters]

    def assign(self, namespace: dict[str, Any], key: str, value: object) -> None:
        """Makes a change that does not count."""
        at = self._place.get(id(namespace))
        is_unchanged = at is not None and _HAS_COUNTERS and self._counters[at].value == self._counts[at]
        namespace[key] = value
        if at is not None:
            self._kept[at][2][key] = value
            if is_unchanged:
                self._counts[at] = self._counters[at].value

    def changes(self) -> Iterator[tuple[str, bool]]:
        """Each changed module, and whether a public name was replaced; if not, one was added."""
        for at in range(len(self._kept)):
            if not _HAS_COUNTERS or self._counters[at].value != self._counts[at]:
                name, now, was = self._kept[at]
                if any(now.get(key, was) is not value for key, value in was.items() if _is_setting(name, key, value)):
                    yield name, True
                elif any(key[0] != "_" and not issubclass(type(now[key]), ModuleType) for key in now.keys() - was):
                    yield name, False


def _is_setting(module: str, key: str, value: object) -> bool:
    """Private names are mostly caches, but tests set flags like `_flash_attn_available` to steer an import."""
    return key[0] != "_" or (type(value) in (bool, str) and module.partition(".")[0] in LAZY_LIBRARIES)


def _counter(namespace: dict[str, Any]) -> ctypes.c_uint64:
    """PEP 509: CPython before 3.14 counts a dict's changes in the field after its length."""
    return ctypes.c_uint64.from_address(id(namespace) + object.__basicsize__ + ctypes.sizeof(ctypes.c_ssize_t))


def _counts_changes() -> bool:
    probe = {"name": 0}
    before = _counter(probe).value
    probe["name"] = 1
    return _counter(probe).value != before


_HAS_COUNTERS = sys.implementation.name == "cpython" and sys.version_info < (3, 14) and _counts_changes()
