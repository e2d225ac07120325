"""What the worker tells the harness. A line at each step, so that a crash leaves the last one."""

from __future__ import annotations

import linecache
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from json import dumps
from typing import Any, NoReturn

from .inputs import Inputs
from .seal import Watch

MESSAGE_LIMIT = 20_000
CHAIN_LIMIT = 8
_OWN_FRAMES = (os.path.dirname(__file__) + os.sep, "/_pytest/", "/pluggy/", "<frozen importlib")
_CHANGES_FILES = frozenset({"os.remove", "os.rename", "os.truncate", "shutil.rmtree"})
_STARTS_A_PROGRAM = frozenset({"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"})
# Bound now, since a test may patch them.
_open, _symlink, _getpid = open, os.symlink, os.getpid


class Record:
    """The keys are those of `gpumatrix.model.outcome.WorkerReport`."""

    def __init__(self, task: dict[str, Any]) -> None:
        self.facts: dict[str, Any] = {}
        self._path: str = task["report"]
        self._process = _getpid()
        self._environments: str = task["environments"]
        self._suspicion: str = task["suspicion"]
        self._inputs = Inputs(task)
        self._awaits_torch = task["on_gpu"]
        self.on_import: Callable[[], None] | None = None
        self.update()
        Watch.give_up = self.give_up
        sys.addaudithook(self._audit)

    def take_over(self, facts: dict[str, Any]) -> None:
        """In a fork that is to be a cell."""
        self._process, self.facts = _getpid(), dict(facts)

    def give_up(self, reason: str) -> NoReturn:
        """The cell might not go as in a fresh interpreter, so it has no outcome here."""
        self._process = _getpid()
        self.update(unshared=reason)
        os._exit(0)

    def update(self, **facts: Any) -> None:
        if _getpid() != self._process:
            return  # a child that the case forked
        self.facts.update(facts)
        with _open(self._path, "ab") as file:
            file.write(f"{dumps(self.facts)}\n".encode())

    def fail(self, error: BaseException) -> None:
        """The first failure stands: later ones are usually its echoes."""
        if "raised" not in self.facts:
            with self._inputs.paused():
                self.update(raised=[_describe(one) for one in _chain(error)])

    def finish(self) -> None:
        self.update(finished=True, inputs=self._inputs.loaded(), used_gpu=_gpu_memory_was_used())

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in Inputs.EVENTS:
            self._inputs.see(event, arguments)
            if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self._note_change(arguments[:1])
            if self.on_import and event == "import":
                self.on_import()
            if self._awaits_torch and (cuda := _torch_cuda()) and hasattr(cuda, "_lazy_call"):
                self._awaits_torch = False
                # A cell that crashes cannot say afterwards where it ran.
                cuda._lazy_call(lambda: self.update(used_gpu=True))
        elif event in ("os.putenv", "os.unsetenv") and not os.fsdecode(arguments[0]).startswith("PYTEST_"):
            Watch.variables_set += 1
        elif event in _CHANGES_FILES:
            self._note_change(arguments[:2])
        if event in _STARTS_A_PROGRAM or (event == "import" and arguments[0] == "multiprocessing.popen_spawn_posix"):
            self._raise_suspicion()

    def _note_change(self, paths: tuple[Any, ...]) -> None:
        named = (os.fsdecode(path) for path in paths if isinstance(path, (str, bytes, os.PathLike)))
        if any(os.path.realpath(path).startswith(self._environments) for path in named if ".pyc" not in path):
            self._raise_suspicion()

    def _raise_suspicion(self) -> None:
        """Before the deed, so that a cell that ends meanwhile has its environment looked over too."""
        with suppress(OSError):
            _symlink(".", self._suspicion)


def text(value: object) -> str:
    try:
        said = str(value)
    except Exception:
        said = "<unprintable>"
    return said[:MESSAGE_LIMIT].encode("utf-8", "replace").decode()


def _torch_cuda() -> Any:
    return getattr(sys.modules.get("torch"), "__dict__", {}).get("cuda")


def _gpu_memory_was_used() -> bool:
    cuda = _torch_cuda()
    try:
        if not cuda.is_initialized():
            return False
        return any(cuda.memory_stats(index).get("allocation.all.allocated") for index in range(cuda.device_count()))
    except AttributeError:  # no torch
        return False
    except RuntimeError:  # a sticky CUDA error, which only work on the GPU can cause
        return True


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    for link in chain:
        members = link.exceptions if type(link).__name__.endswith("ExceptionGroup") else ()  # type: ignore[attr-defined]
        cause = link.__cause__ if link.__suppress_context__ else link.__context__
        for earlier in (*members, cause):
            if earlier is not None and len(chain) < CHAIN_LIMIT and not any(earlier is known for known in chain):
                chain.append(earlier)
    return chain


def _describe(error: BaseException) -> dict[str, Any]:
    places = [
        (frame.f_code.co_filename, line or 0, frame.f_code.co_name)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not any(own in frame.f_code.co_filename for own in _OWN_FRAMES)
    ]
    if isinstance(error, SyntaxError) and error.filename:  # the file that does not compile has no frame
        places.append((error.filename, error.lineno or 0, "<module>"))
    return {
        "name": type(error).__name__,
        "message": text(error),
        "classes": [f"{kind.__module__}.{kind.__name__}" for kind in type(error).__mro__],
        "module": error.name if isinstance(error, ImportError) else None,
        "frames": [
            {"file": text(file), "line": line, "function": name, "source": linecache.getline(file, line).strip()[:200]}
            for file, line, name in places
        ],
    }
