"""Calling uv, and telling a combination's fault from the machine's."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from gpumatrix.model.errors import CannotRun
from gpumatrix.model.lock import CutOff
from gpumatrix.model.words import Verdict

_OUR_TROUBLE = re.compile(
    r"Failed to fetch|error sending request|HTTP status|could not be queried|Forbidden|Unauthorized|timed out"
    r"|network (was|is) disabled|Network connectivity|No space left|quota exceeded|Permission denied"
    r"|Read-only file system"
    r"|Too many open files|Cannot allocate memory|Hash mismatch|Git operation failed|signal: \d+|Killed"
    r"|Connection (refused|reset|aborted)|name resolution|Name or service not known"
    r"|urlopen error|Max retries exceeded"
    r"|\bpytest was not found in|Failed to resolve requirements from(?s:.*)was not found in"
)
_NO_COMPILER = re.compile(
    r"can't find Rust compiler|Cargo, the Rust package manager|command '[^']*(cc|\+\+)' failed: No such file"
    r"|Python\.h: No such file|CUDA_HOME environment variable is not set|nvcc was not found"
    r"|The detected CUDA version .* mismatches"
)
_OTHER_PLATFORM = re.compile(r"no wheels with a matching platform tag")
_BUILD_FAILED = re.compile(r"Failed to build|build backend returned an error|wheel is invalid|Invalid wheel")


class UvFailed(Exception):
    """`str()` is what uv said."""

    @property
    def found_no_solution(self) -> bool:
        return "No solution found" in str(self) and not _OUR_TROUBLE.search(str(self))

    def explained(self, *, resolving: bool) -> CannotRun:
        """Only what is known to be the combination's fault is blamed on it: once it has resolved, only a build."""
        said = str(self)
        if _OUR_TROUBLE.search(said):
            verdict = Verdict.ABORTED
        elif _NO_COMPILER.search(said) or _OTHER_PLATFORM.search(said):
            verdict = Verdict.SKIPPED
        elif _BUILD_FAILED.search(said) or (resolving and self.found_no_solution):
            verdict = Verdict.UNINSTALLABLE
        else:
            verdict = Verdict.ABORTED
        lines = [
            line
            for line in said.splitlines()
            if not re.match(r"warning:|Using |Resolved |Download|hint: `.*filtered", line)
        ]
        return CannotRun(verdict, " ".join(" ".join(lines).removeprefix("error:").split()))


def uv(*arguments: str | Path, variables: Mapping[str, str] | None = None, holding: Iterable[int] = ()) -> str:
    """uv keeps the file locks in `holding`, so that no other run steps in while it outlives a killed harness."""
    done = subprocess.run(
        [*_ends_with_us(), find_uv_bin(), "--color=never", "--no-progress", *arguments],
        env={**os.environ, "UV_NO_WRAP": "1", **(variables or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        pass_fds=tuple(holding),
    )
    if done.returncode:
        raise UvFailed(done.stderr if done.returncode > 0 else f"uv was killed (signal: {-done.returncode})")
    return done.stdout


def end_uv_until(callers: Sequence[Future[Any]]) -> None:
    """They are done. A half-made environment has no manifest, so the next run makes it again."""
    while not all(caller.done() for caller in callers):
        _end_uv()
        time.sleep(0.05)


def _end_uv() -> None:
    import psutil

    for child in psutil.Process().children():
        with suppress(psutil.Error):
            for process in [child, *child.children(recursive=True)] if child.name() == "uv" else []:
                with suppress(psutil.Error):
                    process.kill()


@cache
def _ends_with_us() -> list[str]:
    """Or a download of gigabytes would go on after `kill -9` of the harness. It is part of util-linux."""
    command = [shutil.which("setpriv") or "", "--pdeathsig=KILL"]
    return command if command[0] and subprocess.run([*command, "true"], capture_output=True).returncode == 0 else []


def cut_off_arguments(cut_off: CutOff) -> list[str]:
    if cut_off.as_of is None or not cut_off.enforced:
        return []
    exempt = [
        f"--exclude-newer-package={name}={_end_of(day) if day else 'false'}" for name, day in cut_off.exempt.items()
    ]
    return [f"--exclude-newer={_end_of(cut_off.as_of)}", *exempt]


def _end_of(day: date) -> str:
    return f"{day}T23:59:59Z"  # uv would read a bare date in the local time zone


@cache
def uv_cache_dir() -> Path:
    return Path(uv("cache", "dir").strip()).absolute()
