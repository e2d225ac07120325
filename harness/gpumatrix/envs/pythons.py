"""Interpreters: which there are, which to try first, and getting one that is missing."""

import json
import os
import platform
import subprocess
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from packaging.specifiers import SpecifierSet

from gpumatrix.envs.uv import UvFailed, uv
from gpumatrix.machine.elsewhere import elsewhere
from gpumatrix.model.errors import CannotRun
from gpumatrix.model.lock import Interpreter
from gpumatrix.model.names import version, within
from gpumatrix.model.words import Verdict

# By how much of this stack's history has wheels for them.
PREFERRED = ("3.11", "3.12", "3.10", "3.13", "3.14", "3.15", "3.9")
OWN = Interpreter(
    os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
    platform.python_version(),
    # Where that path finds it, which is not through the link that we may have been started by.
    sysconfig.get_path("stdlib", vars={"installed_base": os.path.realpath(sys.base_prefix)}),
)
_searching = threading.Lock()


def candidates(named: str | None, requires: str | None) -> Iterator[Interpreter | str]:
    """Interpreters that are here, then versions that uv would have to download."""
    if machine := elsewhere():
        is_named = not named or not version(named) or f"{named}.".startswith(f"{machine.python}.")
        if is_named and within(f"{machine.python}.99", SpecifierSet(requires or "")):
            yield Interpreter(path="", version=machine.python, stdlib="")
        return
    if named and not version(named):
        yield inspect(named)
        return
    bounds = SpecifierSet(requires or "") & (f"=={named}.*" if named else ">=3.9")
    tried = set()
    for interpreter in _best_first():
        if interpreter.minor not in tried and within(interpreter.version, bounds):
            tried.add(interpreter.minor)
            yield interpreter
    wanted = [named] if named else [minor for minor in PREFERRED if within(f"{minor}.99", bounds)]
    yield from (minor for minor in wanted if minor not in tried and not (named and tried))


def obtain(candidate: Interpreter | str) -> Interpreter:
    if isinstance(candidate, Interpreter):
        return candidate
    with _searching:
        found = _download(candidate)
    if found is None:
        raise CannotRun(
            Verdict.SKIPPED, f"no interpreter: Python {candidate} is not installed, and uv could not download it"
        )
    return found


@cache
def inspect(path: str) -> Interpreter:
    if path == OWN.path:
        return OWN
    code = "import os, sys; print(sys.version.split()[0]); print(os.path.dirname(os.__file__))"
    try:
        said = subprocess.check_output([path, "-IBSc", code], text=True, stderr=subprocess.DEVNULL, timeout=60)
        found = Interpreter(path, *said.splitlines()[-2:])
    except (OSError, subprocess.SubprocessError, TypeError):
        raise CannotRun(Verdict.SKIPPED, f"no interpreter: {path} does not run as Python") from None
    if not within(found.version, SpecifierSet(">=3.9")):
        raise CannotRun(
            Verdict.SKIPPED, f"no interpreter: {path} is Python {found.version}, and cases need 3.9 or newer"
        )
    return found


def installed() -> Iterator[Interpreter]:
    with _searching:
        paths = _installed_paths()
    for path in paths:
        with suppress(CannotRun):
            yield inspect(path)


def _best_first() -> Iterator[Interpreter]:
    # Few releases run on a newer one. It would change along an axis, and its breaks would be blamed on that axis.
    if sys.version_info < (3, 14):
        yield OWN
    yield from installed()


@cache
def _installed_paths() -> list[str]:
    # pyenv's shims fail unless their version is active, so uv is shown the versions themselves.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [*map(str, pyenv.glob("versions/3*/bin")), *os.environ.get("PATH", "").split(os.pathsep)]
    path = os.pathsep.join(folder for folder in folders if folder != str(pyenv / "shims"))
    minors = {OWN.path: OWN.minor}
    with suppress(UvFailed):
        for entry in json.loads(
            uv("python", "list", "--only-installed", "--output-format=json", variables={"PATH": path})
        ):
            if (entry["implementation"], entry["variant"]) == ("cpython", "default"):
                minors[os.path.realpath(entry["path"])] = "{major}.{minor}".format(**entry["version_parts"])
    return sorted(minors, key=lambda path: (*PREFERRED, minors[path]).index(minors[path]))


@cache
def _download(wanted: str) -> Interpreter | None:
    # `uv run` downloads only where uv's settings allow it by default; `uv python install` is an explicit request.
    try:
        code = "import sys; print(sys._base_executable)"
        path = uv("run", "--no-project", "--isolated", "--managed-python", f"--python={wanted}", "python", "-c", code)
    except UvFailed:
        return None
    return inspect(os.path.realpath(path.strip()))
