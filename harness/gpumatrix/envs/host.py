"""Borrowing packages from an existing interpreter, such as a vendor container's, without changing it.

uv's resolver cannot see another installation, so each borrowed package is shown to it as a wheel that holds only
metadata. The environment then links the real files.
"""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpumatrix.envs.wheels import write_wheel
from gpumatrix.machine.elsewhere import elsewhere
from gpumatrix.machine.paths import cache_dir
from gpumatrix.model.digest import digest
from gpumatrix.model.errors import CannotRun, UsageError, did_you_mean
from gpumatrix.model.job import Combination, Source
from gpumatrix.model.lock import Interpreter, Locked
from gpumatrix.model.names import requirement, version
from gpumatrix.model.words import Verdict

_LIST_DISTRIBUTIONS = """
import sys; del sys.path[0]
import importlib.metadata, json, os
found = []
for one in importlib.metadata.distributions():
    tops = {file.parts[0] for file in one.files or ()} | set((one.read_text("top_level.txt") or "").split())
    tops = tops or {(one.metadata["Name"] or "..").replace("-", "_")}
    tops.add(getattr(one, "_path", one.locate_file("METADATA")).name)
    paths = [str(one.locate_file(top + end)) for top in sorted(tops - {"..", "__pycache__"}) for end in ("", ".py")]
    if one.metadata["Name"] and one.version:
        found.append([one.metadata["Name"], one.version, one.requires or [], list(filter(os.path.exists, paths))])
print(json.dumps(found))
"""
_ABOUT_TORCH = """
import json, torch
print(json.dumps([torch.version.cuda, torch._C._GLIBCXX_USE_CXX11_ABI, torch.cuda.is_available()]))
"""
# A freeze file does not say what needs what, and a vendor's torch does not declare its triton.
_USUAL_NEEDS = {
    "torch": ("filelock", "fsspec", "jinja2", "networkx", "setuptools", "sympy", "typing-extensions"),
    "pytest": ("iniconfig", "packaging", "pluggy", "pygments"),
}
_TRITONS = ("triton", "pytorch-triton")


class HostTorch(msgspec.Struct, frozen=True, array_like=True):
    cuda: str | None
    cxx11_abi: bool
    sees_gpu: bool


class HostPackage(msgspec.Struct, frozen=True, array_like=True):
    name: str
    version: str
    requires: tuple[str, ...]
    paths: tuple[str, ...]


def _ask(interpreter: Interpreter, code: str) -> str:
    """The last line that `code` prints in the host's interpreter, which writes no bytecode meanwhile."""
    done = subprocess.run([interpreter.path, "-Bc", code], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise CannotRun(Verdict.ABORTED, f"the host's interpreter failed: {done.stderr[-500:]}")
    return done.stdout.splitlines()[-1]


@cache
def host_packages(interpreter: Interpreter) -> dict[str, HostPackage]:
    if not interpreter.path and (machine := elsewhere()):
        frozen = machine.installed.items()
        return {name: HostPackage(name, number, _USUAL_NEEDS.get(name, ()), (name,)) for name, number in frozen}
    found = msgspec.json.decode(_ask(interpreter, _LIST_DISTRIBUTIONS), type=list[HostPackage])
    return {canonicalize_name(package.name): package for package in reversed(found)}  # the first on sys.path wins


@cache
def host_torch(interpreter: Interpreter) -> HostTorch:
    return msgspec.json.decode(_ask(interpreter, _ABOUT_TORCH), type=HostTorch)


def host_python(named: str | None) -> str:
    if named and not version(named):
        return named
    if found := shutil.which(f"python{named or 3}"):
        return found
    raise UsageError("`host` needs the interpreter that has the package: pass --python PATH")


def borrowed_firmly(combination: Combination, interpreter: Interpreter) -> set[str]:
    """The host pins; with torch also numpy, which it was built against."""
    names = {pin.name for pin in combination.pins if pin.source is Source.HOST}
    if not names:
        return names
    present = host_packages(interpreter)
    if missing := min(names - set(present), default=None):
        remedy = "the interpreter that has it with --python PATH" if interpreter.path else "its packages with --freeze"
        advice = did_you_mean(missing, present) or f" Name {remedy}."
        raise UsageError(f"{missing}==host: {interpreter.path or 'the target'} has no {missing}.{advice}")
    return names | ({"numpy"} if "torch" in names and "numpy" in present and not combination.pin("numpy") else set())


def with_dependencies(names: Iterable[str], interpreter: Interpreter) -> set[str]:
    found = list(names)
    for name in found:
        found += [needed.name for needed in requirements_of(name, interpreter) if needed.name not in found]
    return set(found)


def stub(name: str, interpreter: Interpreter) -> str:
    """A requirement for the wheel that stands for the host's package."""
    shown = _shown_version(name, interpreter)
    requires = [str(needed) for needed in requirements_of(name, interpreter)]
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


def requirements_of(name: str, interpreter: Interpreter) -> list[Requirement]:
    """As far as the host meets them: containers do without packages, and break bounds, that their torch declares."""
    present = host_packages(interpreter)
    markers = {"python_version": interpreter.minor, "python_full_version": interpreter.version, "extra": ""}
    found = []
    for text in (*present[name].requires, *(_TRITONS if name == "torch" else ())):
        with suppress(UsageError):
            needed = requirement(text)
            if needed.name in present and (needed.marker is None or needed.marker.evaluate(markers)):
                is_met = needed.specifier.contains(_shown_version(needed.name, interpreter), prereleases=True)
                found.append(requirement(f"{needed.name}{needed.specifier if is_met else ''}"))
    return found


def _shown_version(name: str, interpreter: Interpreter) -> str:
    """A vendor's 2.3.0a0+nv24.3 is shown to uv as 2.3.0: it would otherwise match neither >=2.3 nor <2.3."""
    parsed = version(host_packages(interpreter)[name].version)
    return "0" if parsed is None else parsed.base_version if parsed.is_prerelease else str(parsed)
