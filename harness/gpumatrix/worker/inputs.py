"""Which local files a cell loaded, looked for or named. Its result is stale once one of them changes."""

from __future__ import annotations

import ast
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from traceback import walk_stack
from types import FrameType
from typing import Any

from .fingerprint import fingerprint

# Compiled code reads these, and raises no audit event.
_READ_NATIVELY = (".safetensors", ".bin", ".gguf", ".onnx", ".model", "tokenizer.json", ".parquet", ".arrow", ".so")
_LOOKS_FOR_FILES = frozenset({"exists", "isfile", "isdir", "is_file", "is_dir", "find_spec", "import_module"})
_open, _getpid, _getpgrp = open, os.getpid, os.getpgrp  # bound now, since a test may patch them


class Inputs:
    EVENTS = frozenset({"open", "import", "os.listdir", "os.scandir", "subprocess.Popen"})

    def __init__(self, task: dict[str, Any]) -> None:
        self._mirror: str = task["mirror"]
        # The longest folder that holds a file says whether it is local.
        self._folders = sorted(task["local"].items(), key=lambda item: -len(item[0]))
        self._nearby = tuple(task["nearby"])
        self._seen: dict[str, str | None] = {}
        self._written: set[str] = set()
        self._named: dict[str, str | None] = {}
        self._journal = os.path.join(task["scratch"], "inputs-")  # in which a cell's forks tell what they read
        self._thread = threading.local()
        cwd = self._local(task["cwd"])  # None for a case of the corpus, which has no files of its own
        self._roots = [cwd, os.path.dirname(task["path"])] if cwd else []
        self._looks_for_files = False
        with self.paused():
            for path in task["inputs"]:
                self._note(path)
            if self._roots:
                self._named[task["path"]] = self._seen.get(task["path"])  # so that it is followed only once
                self._follow(task["path"], is_seen_running=True)
                for argument in task["arguments"]:
                    self._mentioned(argument)

    def loaded(self) -> dict[str, str | None]:
        with self.paused():
            with suppress(OSError), _open(f"{self._journal}{_getpid()}", "rb") as journal:
                for path in journal.read().split(b"\0")[:-1]:
                    self._note(path)
            for root in self._roots if self._looks_for_files else ():
                self._note(root)
            return {
                # A name that is not UTF-8 cannot be stored. Its stand-in finds no file, so the result is not reused.
                path.encode("utf-8", "replace").decode(): held
                for path, held in {**self._seen, **self._named}.items()
                if path not in self._written or fingerprint(path) == held  # only its scratch copy was written to
            }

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
                    self._name(argument)
            else:
                self._listed(arguments[0] or ".")
        except (OSError, TypeError, ValueError):
            pass  # a bad argument is for the call itself to refuse
        finally:
            self._thread.paused = False

    def _opened(self, file: Any, flags: int) -> None:
        path = self._local(file)
        if not path or _is_restoring_scratch():
            return
        if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL) and not os.path.isdir(file):
            self._note(path)  # modules too: local ones are compiled anew in each cell
        if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
            self._written.add(path)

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
        return frame is not None and frame.f_code.co_filename.removeprefix(self._mirror) in self._seen

    def _follow(self, file: str, *, is_seen_running: bool = False) -> None:
        """What another program or compiled code reads goes unseen, so whatever the source names counts as read."""
        try:
            with _open(file, "rb") as opened:
                source = opened.read()
            tree = ast.parse(source)
        except (OSError, SyntaxError, ValueError, RecursionError):
            return
        imports_unseen = not is_seen_running or b"spawn" in source
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and "\n" not in node.value:
                self._mentioned(node.value)
            elif isinstance(node, ast.Attribute) and node.attr in _LOOKS_FOR_FILES:
                self._looks_for_files = True
            elif isinstance(node, (ast.Import, ast.ImportFrom)) and imports_unseen:
                for path in _files_imported(node, os.path.dirname(file), self._roots):
                    self._name(path)

    def _mentioned(self, text: str) -> None:
        """It may be a file, a model's folder or a command line."""
        for root in self._roots if text.strip("./") else ():
            inside = []
            with suppress(OSError, ValueError):
                inside = [name for name in os.listdir(os.path.join(root, text)) if name.endswith(_READ_NATIVELY)]
            for word in (text, *text.replace("=", " ").split(), *(os.path.join(text, name) for name in inside)):
                self._name(os.path.join(root, word))

    def _name(self, file: str) -> None:
        path = self._local(file) if os.path.isfile(file) else None
        if path and path not in self._named:
            self._named[path] = fingerprint(path)
            if path.endswith(".py"):
                self._follow(path)

    def _note(self, file: Any) -> None:
        path = self._local(file)
        if path and path not in self._seen and path not in self._written:
            held = fingerprint(path)
            if held is not None or path.startswith(self._nearby):
                self._seen[path] = held
                if _getpid() != _getpgrp():  # the cell's own process leads the group
                    with suppress(OSError), _open(f"{self._journal}{_getpgrp()}", "ab") as journal:
                        journal.write(os.fsencode(path) + b"\0")

    def _local(self, file: Any) -> str | None:
        if isinstance(file, int):
            return None
        path = os.path.abspath(os.fsdecode(file))
        if path.startswith(self._mirror + os.sep):
            path = path[len(self._mirror) :]
        inside = path + os.sep
        return path if next((local for folder, local in self._folders if inside.startswith(folder)), False) else None


def _files_imported(node: ast.Import | ast.ImportFrom, folder: str, roots: list[str]) -> Iterator[str]:
    """Where the statement, in a file of `folder`, could find its modules and their packages."""
    above = os.path.join(folder, *[os.pardir] * (getattr(node, "level", 0) - 1))
    for alias in node.names:
        parts = f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".").split(".")
        for root, depth in product((above, *roots), range(len(parts))):
            stem = os.path.join(root, *parts[: depth + 1])
            yield from (f"{stem}.py", os.path.join(stem, "__init__.py"))


def _is_restoring_scratch() -> bool:
    """Between forked tests the worker copies the whole working folder, which is not the test's doing."""
    modules = [frame.f_globals.get("__name__") for frame, _ in walk_stack(sys._getframe())]
    return ("shutil", f"{__package__}.collected") in zip(modules, modules[1:])


def _callers(through_imports: bool = False) -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    own = os.path.dirname(__file__)
    while frame:
        file = frame.f_code.co_filename
        if not file.startswith(own) and (through_imports or not file.startswith("<frozen importlib")):
            yield frame
        frame = frame.f_back
