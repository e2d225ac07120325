"""Which local files a cell loaded or looked for, from audit events. Its result is stale once one of them changes."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from .fingerprint import fingerprint


class Inputs:
    EVENTS = frozenset({"open", "import", "os.listdir", "os.scandir", "subprocess.Popen"})

    def __init__(self, task: dict[str, Any]) -> None:
        self._mirror: str = task["mirror"]
        # The longest folder that holds a file says whether it is local.
        self._folders = sorted(task["local"].items(), key=lambda item: -len(item[0]))
        self._nearby = tuple(task["nearby"])
        self._seen: dict[str, str | None] = {}
        self._written: set[str] = set()
        self._thread = threading.local()
        with self.paused():
            for path in task["inputs"]:
                self._note(path)

    def loaded(self) -> dict[str, str | None]:
        return {path: held for path, held in list(self._seen.items()) if path not in self._written}

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._thread.paused = True
        try:
            yield
        finally:
            self._thread.paused = False

    def see(self, event: str, arguments: tuple[Any, ...]) -> None:
        if getattr(self._thread, "paused", False):
            return
        self._thread.paused = True
        try:
            if event == "open":
                self._opened(arguments[0], arguments[2])
            elif event == "import":
                self._imported(arguments[0], arguments[1])
            elif event == "subprocess.Popen":
                for argument in filter(os.path.isfile, arguments[1]):
                    self._note(argument)
            else:
                self._listed(arguments[0] or ".")
        except (OSError, TypeError, ValueError):
            pass  # a bad argument is for the call itself to refuse
        finally:
            self._thread.paused = False

    def _opened(self, file: Any, flags: int) -> None:
        if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
            if path := self._local(file):
                self._written.add(path)
        elif not os.path.isdir(file):
            self._note(file)  # modules too: local ones are compiled anew in each cell

    def _imported(self, name: str, extension: str | None) -> None:
        if extension:
            self._note(extension)
        elif self._runs_local_code(next(_callers(), None)):
            for folder in sys.path:  # a file that appears there would be imported instead
                stem = os.path.join(folder, *name.split("."))
                self._note(stem + ".py")
                self._note(os.path.join(stem, "__init__.py"))

    def _listed(self, folder: Any) -> None:
        if not self._local(folder):
            return
        for frame in _callers(through_imports=True):
            if "importlib" in frame.f_code.co_filename:
                return
            if self._runs_local_code(frame):
                self._note(folder)
                return

    def _runs_local_code(self, frame: FrameType | None) -> bool:
        return frame is not None and frame.f_code.co_filename in self._seen

    def _note(self, file: Any) -> None:
        path = self._local(file)
        if path and path not in self._seen:
            held = fingerprint(path)
            if held is not None or path.startswith(self._nearby):
                self._seen[path] = held

    def _local(self, file: Any) -> str | None:
        if isinstance(file, int):
            return None
        path = os.path.abspath(os.fsdecode(file))
        if path.startswith(self._mirror + os.sep):
            path = path[len(self._mirror) :]
        inside = path + os.sep
        return path if next((local for folder, local in self._folders if inside.startswith(folder)), False) else None


def _callers(through_imports: bool = False) -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    own = os.path.dirname(__file__)
    while frame:
        file = frame.f_code.co_filename
        if not file.startswith(own) and (through_imports or not file.startswith("<frozen importlib")):
            yield frame
        frame = frame.f_back
