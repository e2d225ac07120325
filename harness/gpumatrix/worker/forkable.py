"""Whether a fork of this process is as good as the process itself, and what a fork must put right."""

from __future__ import annotations

import gc
import os
import sys
import warnings
from contextlib import suppress
from typing import Any


def descriptors() -> set[str]:
    found = set()
    for number in os.listdir("/proc/self/fd"):
        with suppress(OSError):  # the listing's own
            found.add(f"{number} {os.readlink(f'/proc/self/fd/{number}')}")
    return found


def fork() -> int:
    gc.freeze()  # or the child's first collection would copy the whole heap
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of threads, which `obstacle` looks for
        return os.fork()


def obstacle(descriptors_before: set[str], *, on_gpu: bool) -> str | None:
    """What forks would share with each other, or lose."""
    harmless = {os.devnull, "/dev/urandom", os.readlink("/proc/self/fd/2")}  # pytest keeps copies of the output
    if opened := {one.partition(" ")[2] for one in descriptors() - descriptors_before} - harmless:
        return f"{min(opened)} is open"
    with open("/proc/self/maps", "rb") as maps:
        if b" rw-s " in maps.read():
            return "it has shared memory"
    with suppress(ChildProcessError):
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return "it has a child process"
    if on_gpu or _threads() > 1:
        probe = fork()  # which also lets OpenBLAS put its threads away
        if probe == 0:
            os._exit(1 if on_gpu and not _cuda_can_start() else 0)
        if os.waitpid(probe, 0)[1]:
            return "it has touched CUDA"
    return "it has threads" if _threads() > 1 else None


def _threads() -> int:
    return len(os.listdir("/proc/self/task"))


def _cuda_can_start() -> bool:
    """Only a child can tell: torch.cuda.is_available() spoils CUDA for forks and leaves no sign in the parent."""
    import ctypes

    try:
        cuda = sys.modules.get("torch.cuda")
        return not (cuda and cuda._is_in_bad_fork()) and ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except Exception:
        return False


class Seeds:
    """Each fork draws other random numbers, as a new interpreter would, unless the target's own code set the seed."""

    def __init__(self) -> None:
        import random

        self._generators: dict[str, Any] = {"random": random}
        self._unseeded = self._states()

    def notice(self) -> None:
        """Call after each import: a generator that has just appeared has not been seeded yet."""
        for name in ("numpy.random", "torch"):
            module = sys.modules.get(name)
            generator = getattr(module, "default_generator", None) if name == "torch" else module
            if name not in self._generators and hasattr(generator, "seed"):
                self._generators[name] = generator
                self._unseeded[name] = self._states()[name]

    def fork(self) -> int:
        before = self._states()
        child = fork()
        if child == 0:
            for name, generator in self._generators.items():
                if before[name] == self._unseeded[name]:
                    generator.seed()
                    self._unseeded[name] = self._states()[name]
                elif name == "random":
                    generator.setstate(before[name])  # Python reseeds it in every fork
        return child

    def _states(self) -> dict[str, Any]:
        readers = {
            "random": lambda generator: generator.getstate(),
            "numpy.random": lambda generator: generator.get_state()[1].tobytes(),
            "torch": lambda generator: generator.initial_seed(),
        }
        return {name: readers[name](generator) for name, generator in self._generators.items()}
