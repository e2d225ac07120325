"""A process that has collected a file's tests, and forks one for each test that the harness asks for."""

from __future__ import annotations

import json
import os
import shutil
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from .channel import Channel
from .forkable import Seeds, descriptors, obstacle
from .hidden import Hidden
from .imports import DYNAMO, LAZY_LIBRARIES, Lookups, being_imported
from .parent import Inherited
from .record import Record
from .seal import Watch
from .supervisor import adopt_orphans, end_tree, wait_for

# Large parts of torch that some tests import as they run. They change torch, so the other tests must do without.
_LATE = (DYNAMO, "torch._inductor", "torch.distributed")


class Collected:
    def __init__(self, task: dict[str, Any], record: Record, channel: Channel) -> None:
        self._task, self._record, self._channel = task, record, channel
        self._inherited = Inherited.current
        self._seeds = self._inherited.seeds if self._inherited else Seeds()
        self._ahead = Hidden(set(task["modules"]), is_for_parent=False)
        self._loaded: set[str] = set()
        self._descriptors = descriptors() if task["serve"] else set()
        self._lazy_imports: list[str] = []
        self._late_imports: list[str] = []
        self._left_over = os.path.join(task["scratch"], "request.json")
        record.on_import = self._seeds.notice if task["serve"] else None

    def next_test(self, tests: list[str]) -> str | None:
        """Returns in the process that is to run the test: a fork, or this one if it is not fit to be forked."""
        request = self._task
        self._record.on_import = None
        waiting = set(tests) - set(request["done"])
        if not request["serve"] or len(waiting) < 2 or self._obstacle():
            return self._begin(request, tests)
        self._record.update(forked=True)
        self._load_ahead(request["ahead"])
        return self._begin(self._serve(request, late=[]), tests)

    def after_call(self) -> None:
        """Before fixtures undo their patches."""
        self._ahead.check_unchanged()

    def after_test(self) -> None:
        for hidden in (self._ahead, *([self._inherited.hidden] if self._inherited else [])):
            hidden.check_all_needed()
        self._ahead.check_unchanged()
        self._record.update(lazy_imports=self._lazy_imports, late_imports=self._late_imports)

    def watching_imports(self) -> AbstractContextManager[None]:
        return Lookups(self._note_import).installed() if self._task["serve"] else nullcontext()

    def _note_import(self, name: str) -> None:
        if name.startswith(_LATE) and not being_imported():
            self._ahead.check_unchanged()  # before torch's own patches can be taken for the test's
            self._late_imports.append(name)
        elif name.partition(".")[0] in LAZY_LIBRARIES and name not in self._loaded and not being_imported():
            self._lazy_imports.append(name)

    def _serve(self, request: dict[str, Any], late: list[str]) -> dict[str, Any]:
        """Returns in each fork that is a cell. Tests that import more of torch are served by a fork that has."""
        adopt_orphans()
        spare = os.path.join(request["spare"], str(len(late)))
        folders = _Restorer(request["restored"], spare)
        facts = dict(self._record.facts)
        while True:
            child = self._seeds.fork()
            if child == 0:
                os.setpgid(0, 0)
                self._record.take_over(facts)
                if request["late"] == late:
                    return request
                self._load_ahead(request["late"])
                return self._serve(request, request["late"])
            status = wait_for(child)
            end_tree(child)
            request = self._next_request(request, status)
            if late and request["late"] != late:
                with open(self._left_over, "w", encoding="utf-8") as file:
                    json.dump(request, file)
                os._exit(0)
            folders.restore()
            self._record.update()
            if self._load_ahead(request["ahead"]):
                folders = _Restorer(request["restored"], spare)

    def _next_request(self, last: dict[str, Any], status: int) -> dict[str, Any]:
        with suppress(FileNotFoundError), open(self._left_over, encoding="utf-8") as file:
            os.remove(self._left_over)
            return dict(json.load(file))
        try:
            self._channel.send(os.waitstatus_to_exitcode(status))
            return {**last, **self._channel.receive()[0]}
        except (EOFError, OSError):  # the harness has no more for this process
            os._exit(0)

    def _begin(self, request: dict[str, Any], tests: list[str]) -> str | None:
        self._channel.close()
        done = set(request["done"])
        return request["test"] or next((test for test in tests if test not in done), next(iter(tests), None))

    def _obstacle(self) -> str | None:
        return obstacle(self._descriptors, on_gpu=self._task["on_gpu"])

    def _load_ahead(self, names: list[str]) -> bool:
        new = [name for name in names if name not in self._loaded and name.partition(".")[0] in self._task["modules"]]
        if not new:
            return False
        self._loaded.update(new)
        try:
            self._ahead.load(new, optional=True)
        except Exception as error:
            Watch.give_up(f"importing ahead raised {type(error).__name__}")
        if found := self._obstacle():
            Watch.give_up(f"after importing ahead, {found}")
        self._seeds.notice()
        self._ahead.hide()
        return True


class _Restorer:
    """Gives each test the scratch folders as collection left them."""

    def __init__(self, folders: list[str], spare: str) -> None:
        self._cwd = os.getcwd()
        self._copies = {folder: os.path.join(spare, str(number)) for number, folder in enumerate(folders)}
        self._states = {folder: _state(folder) for folder in folders}
        for folder, copy in self._copies.items():
            _copy(folder, copy)

    def restore(self) -> None:
        for folder, copy in self._copies.items():
            if _state(folder) != self._states[folder]:
                _copy(copy, folder)
                self._states[folder] = _state(folder)
        os.chdir(self._cwd)


def _copy(source: str, destination: str) -> None:
    shutil.rmtree(destination, ignore_errors=True)
    try:
        shutil.copytree(source, destination, symlinks=True)
    except OSError as error:  # a socket, or a folder that a test made unwritable
        Watch.give_up(f"its scratch folder cannot be restored: {error}")


def _state(folder: str) -> list[object]:
    try:
        with os.scandir(folder) as entries:
            return [
                (entry.name, entry.inode())
                if entry.is_symlink()
                else (entry.name, entry.stat().st_ctime_ns, _state(entry.path) if entry.is_dir() else None)
                for entry in entries
            ]
    except OSError:
        return [None]
