"""Borrowing packages from an existing interpreter, such as a vendor container's, without changing it.

uv's resolver cannot see another installation, so each borrowed package is shown to it as a wheel that holds only
metadata. The environment then links the real files.
"""

import os
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpumatrix.envs.wheels import write_wheel
from gpumatrix.machine.paths import cache_dir
from gpumatrix.model.digest import digest
from gpumatrix.model.errors import CannotRun, UsageError, did_you_mean
from gpumatrix.model.job import Combination, Source
from gpumatrix.model.lock import Interpreter, Locked
from gpumatrix.model.names import requirement, version, within
from gpumatrix.model.words import Verdict

_LIST_DISTRIBUTIONS = """
import sys; del sys.path[0]
import importlib.metadata, json, os
found = []
for one in importlib.metadata.distributions():
    tops = {file.parts[0] for file in one.files or ()} | set((one.read_text("top_level.txt") or "").split())
    tops.add(getattr(one, "_path", one.locate_file("METADATA")).name)
    paths = [str(one.locate_file(top + end)) for top in sorted(tops - {"..", "__pycache__"}) for end in ("", ".py")]
    if one.metadata["Name"] and one.version:
        found.append([one.metadata["Name"], one.version, one.requires or [], list(filter(os.path.exists, paths))])
print(json.dumps(found))
"""


class HostPackage(msgspec.Struct, frozen=True, array_like=True):
    name: str
    version: str
    requires: tuple[str, ...]
    paths: tuple[str, ...]


def ask(interpreter: Interpreter, code: str) -> str:
    """The last line that `code` prints in the host's interpreter, which writes no bytecode meanwhile."""
    done = subprocess.run([interpreter.path, "-Bc", code], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise CannotRun(Verdict.ABORTED, f"the host's interpreter failed: {done.stderr[-500:]}")
    return done.stdout.splitlines()[-1]


@cache
def host_packages(interpreter: Interpreter) -> dict[str, HostPackage]:
    found = msgspec.json.decode(ask(interpreter, _LIST_DISTRIBUTIONS), type=list[HostPackage])
    return {canonicalize_name(package.name): package for package in reversed(found)}  # the first on sys.path wins


def borrowed_firmly(combination: Combination, interpreter: Interpreter) -> set[str]:
    """The host pins; with torch also numpy, which it was built against."""
    names = {pin.name for pin in combination.pins if pin.source is Source.HOST}
    if not names:
        return names
    present = host_packages(interpreter)
    if missing := min(names - set(present), default=None):
        advice = did_you_mean(missing, present) or " Name the interpreter that has it with --python PATH."
        raise UsageError(f"{missing}==host: {interpreter.path} has no {missing}.{advice}")
    return names | ({"numpy"} if "torch" in names and "numpy" in present and not combination.pin("numpy") else set())


def with_dependencies(names: Iterable[str], interpreter: Interpreter) -> set[str]:
    found = list(names)
    for name in found:
        found += [needed.name for needed in _met_requirements(name, interpreter) if needed.name not in found]
    return set(found)


def stub(name: str, interpreter: Interpreter) -> str:
    """A requirement for the wheel that stands for the host's package."""
    parsed = version(host_packages(interpreter)[name].version)
    shown = "0" if parsed is None else parsed.base_version if parsed.is_prerelease else str(parsed)  # see `within`
    requires = [f"{needed.name}{needed.specifier}" for needed in _met_requirements(name, interpreter)]
    requires = [line.partition("==")[0] if "+" in line or "dev" in line else line for line in requires]
    folder = cache_dir() / "stubs" / digest(name, shown, requires)
    wheel = next(folder.glob("*.whl"), None) or write_wheel(folder, name, shown, requires, {})
    return f"{name} @ {wheel.as_uri()}"


@cache
def borrow(name: str, interpreter: Interpreter) -> Locked:
    package = host_packages(interpreter)[name]
    if any(os.path.basename(path).startswith("__editable__") for path in package.paths):
        raise CannotRun(Verdict.SKIPPED, f"the host's {name} is an editable install, which cannot be borrowed")
    return Locked(
        package.version, origin=f"host {digest([_state(path) for path in package.paths])}", borrowed=package.paths
    )


@cache
def _state(path: str) -> Mapping[str, tuple[int, int]]:
    """Sizes and times stand for content: torch alone is gigabytes."""
    files = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names if name[-4:] != ".pyc"]
    state = {}
    for file in files or [path]:
        with suppress(OSError):
            status = os.stat(file)
            state[file[len(path) :]] = (status.st_size, status.st_mtime_ns)
    return state


def _met_requirements(name: str, interpreter: Interpreter) -> list[Requirement]:
    """Only what the host meets counts: a vendor's torch declares CUDA wheels that its container does without."""
    present = host_packages(interpreter)
    markers = {"python_version": interpreter.minor, "python_full_version": interpreter.version, "extra": ""}
    declared = []
    for text in present[name].requires:
        with suppress(UsageError):
            declared.append(requirement(text))
    return [
        needed
        for needed in declared
        if needed.name in present
        and within(present[needed.name].version, needed.specifier)
        and (needed.marker is None or needed.marker.evaluate(markers))
    ]
