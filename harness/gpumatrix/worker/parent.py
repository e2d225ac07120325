"""A process that has imported torch, and forks workers for every environment in which that import would be the same."""

from __future__ import annotations

import os
import signal
import sys
from importlib import import_module
from typing import Any

from .bytecode import compile_torch
from .channel import Channel
from .forkable import Seeds, descriptors, obstacle
from .hidden import Hidden

# They note the interpreter's place, or a scratch folder's, when they are imported.
_KNOW_PLACES = ("sys", "site", "sysconfig", "tempfile", "multiprocessing.spawn", "multiprocessing.process")


class Inherited:
    current: Inherited | None = None

    def __init__(self, task: dict[str, Any]) -> None:
        self.hidden = Hidden(set(task["modules"]), is_for_parent=True)
        self.seeds = Seeds()
        self._places = task["places"]

    def adopt(self, task: dict[str, Any]) -> None:
        """Moves to the child's own environment and scratch folder."""
        moves = [(old, new) for old, new in zip(self._places, task["places"]) if old != new]
        for name in _KNOW_PLACES:
            namespace = vars(sys.modules[name]) if name in sys.modules else {}
            for key, value in list(namespace.items()):
                if not key.startswith("__") and key not in ("modules", "path_importer_cache"):
                    namespace[key] = _moved(value, moves)
        for key, value in os.environ.items():
            if _moved(value, moves) != value:
                os.environ[key] = _moved(value, moves)
        sys.path_importer_cache.clear()
        self.hidden.rebase(lambda folder: _moved(folder, moves))
        Inherited.current = self


def serve(task: dict[str, Any], channel: Channel) -> Inherited:
    """Returns in each child, with its lifeline and output in place."""
    compile_torch(task["bytecode"], task["expected"], task["cores"])
    inherited = Inherited(task)
    before = descriptors()
    if not task["is_script"]:
        with inherited.hidden.lookups.installed():
            _import_pytest()
    for name in task["preload"]:
        inherited.hidden.load([name])
        inherited.seeds.notice()
    refusal = obstacle(before, on_gpu=task["on_gpu"])
    channel.send({"refusal": refusal, **_depends_on(inherited.hidden, task)})
    inherited.hidden.hide()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        try:
            _, (lifeline, output) = channel.receive()
        except (EOFError, OSError):
            os._exit(0)
        is_child = inherited.seeds.fork() == 0
        if is_child:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.setsid()
            for source, standard in ((lifeline, 0), (output, 1), (output, 2)):
                os.dup2(source, standard)
        os.close(lifeline)
        os.close(output)
        if is_child:
            channel.close()
            return inherited
        channel.send("forked")


def _import_pytest() -> None:
    from _pytest.config import default_plugins

    for name in (f"{__package__}.one_test", *(f"_pytest.{plugin}" for plugin in default_plugins)):
        import_module(name)


def _depends_on(hidden: Hidden, task: dict[str, Any]) -> dict[str, object]:
    """All that was loaded or looked for; an environment must agree on each."""
    with open("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
        libraries = {line.partition("/site-packages/")[2].partition("/")[0] for line in maps}
    modules = {name.partition(".")[0] for name in (*sys.modules, *hidden.lookups.modules)}
    return {
        "modules": sorted(modules | libraries),
        "distributions": sorted(filter(None, hidden.lookups.distributions)),
        "entry_points": None in hidden.lookups.distributions,
        "everything": "pkg_resources" in sys.modules,  # it lists the whole environment as it is imported
    }


def _moved(value: Any, moves: list[tuple[str, str]]) -> Any:
    if type(value) in (str, bytes):
        text = os.fsdecode(value)
        for old, new in moves:
            text = text.replace(old, new)
        return text if isinstance(value, str) else os.fsencode(text)
    if type(value) is list:
        value[:] = [_moved(item, moves) for item in value]
    elif type(value) is dict:
        value.update({key: _moved(item, moves) for key, item in value.items() if isinstance(item, str)})
    return value
