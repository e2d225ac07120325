"""Processes that have imported torch. One serves every environment in which that import would have been the same."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name

from gpumatrix.envs.holding import in_use
from gpumatrix.envs.integrity import is_current
from gpumatrix.execute.process import Worker
from gpumatrix.model.lock import Environment

IDLE_KEPT = 2
_LOADED_WITH_TORCH = ("torch", "nvidia-", "numpy", "tqdm", "typing-extensions")


def family(versions: Mapping[str, str]) -> Hashable:
    """Environments that will probably share a parent. Whether they do is known only once it has loaded."""
    return tuple(item for item in sorted(versions.items()) if item[0].startswith(_LOADED_WITH_TORCH))


class _Loaded(msgspec.Struct, frozen=True):
    """What a parent's imports loaded or looked for."""

    refusal: str | None
    modules: tuple[str, ...]
    distributions: tuple[str, ...]
    entry_points: bool
    everything: bool

    def as_seen_in(self, environment: Environment) -> object:
        return (
            environment.start_up,
            [environment.contents.get(module) for module in self.modules],
            [environment.versions.get(canonicalize_name(name)) for name in self.distributions],
            self.entry_points and environment.entry_points,
            self.everything and environment.folder,
        )


class Parent:
    def __init__(self, environment: Environment, start: Callable[[ExitStack], Worker], limit: float) -> None:
        self.environment = environment
        self.children = 0
        self._asking = threading.Lock()
        with ExitStack() as held:
            held.enter_context(in_use(Path(environment.folder)))  # its children go on importing torch from there
            self._worker = start(held)
            held.callback(self._worker.close)
            answer = self._worker.wait(limit).answer
            self._loaded = msgspec.convert(answer, _Loaded) if self._worker.is_alive else None
            self._held = held.pop_all() if self.can_fork else ExitStack()

    @property
    def can_fork(self) -> bool:
        return self._loaded is not None and self._loaded.refusal is None and self._worker.is_alive

    def speaks_for(self, environment: Environment) -> bool:
        if not is_current(self.environment):
            return False
        if self._loaded is None:  # the import failed, which each cell must find out for itself
            return environment.folder == self.environment.folder
        return self._loaded.as_seen_in(environment) == self._loaded.as_seen_in(self.environment)

    def launch(self, lifeline: int, output: int) -> None:
        """If the parent has died, so has the worker before it starts, and the cell is run fresh."""
        with self._asking, suppress(OSError):
            if self._worker.is_alive:
                self._worker.requests.send("fork", [lifeline, output])
                self._worker.wait(60)

    def close(self) -> None:
        self._held.close()


class Parents:
    def __init__(self) -> None:
        self._parents: list[tuple[Hashable, Parent]] = []  # the one last used comes last
        self._starting: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._changing = threading.Lock()

    @contextmanager
    def one_for(self, kind: Hashable, environment: Environment, start: Callable[[], Parent]) -> Iterator[Parent | None]:
        """Closing a parent ends its children, so it stays while this is open."""
        with self._starting[kind, family(environment.versions)]:
            parent = self._take(kind, environment) or self._take(kind, environment, new=start())
        assert parent
        try:
            yield parent if parent.can_fork else None
        finally:
            with self._changing:
                parent.children -= 1
            self._close_idle(keeping=IDLE_KEPT)

    def release(self) -> None:
        self._close_idle(keeping=0)

    def _close_idle(self, keeping: int) -> None:
        with self._changing:
            idle = [entry for entry in self._parents if not entry[1].children and (entry[1].can_fork or not keeping)]
            surplus = idle[: max(len(idle) - keeping, 0)]
            self._parents = [entry for entry in self._parents if entry not in surplus]
        for _, parent in surplus:
            parent.close()

    def _take(self, kind: Hashable, environment: Environment, new: Parent | None = None) -> Parent | None:
        with self._changing:
            parent = new or next(
                (one for its, one in self._parents if its == kind and one.speaks_for(environment)), None
            )
            if parent:
                parent.children += 1
                self._parents = [*(entry for entry in self._parents if entry[1] is not parent), (kind, parent)]
            return parent
