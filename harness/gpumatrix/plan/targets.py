"""What the user named -> targets: cases' names, globs, files and folders."""

import glob
import os
import shlex
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from gpumatrix.machine.paths import CASES
from gpumatrix.model.errors import UsageError, did_you_mean
from gpumatrix.model.target import Target
from gpumatrix.plan.has_tests import is_named_as_tests
from gpumatrix.plan.headers import read_target

_NOT_SEARCHED = frozenset({"__pycache__", "build", "dist", "node_modules", "site-packages", "venv"})


def corpus() -> list[Target]:
    return [_case(name) for name in _case_files()]


def summary_of(name: str) -> str:
    """Empty for what is not a case of the corpus."""
    return _case(name).summary if name in _case_files() else ""


def find_targets(words: Iterable[str], base: Path) -> list[Target]:
    """Paths count from `base`."""
    return distinct(target for word in words for target in _named(word, base))


def distinct(targets: Iterable[Target]) -> list[Target]:
    """Each file once; two files of one name are told apart by their paths."""
    unique = list({target.path: target for target in targets}.values())
    names = Counter(target.name for target in unique)
    clashing = [target.path for target in unique if names[target.name] > 1]
    return [
        replace(target, name=os.path.relpath(target.path, os.path.commonpath(clashing)))
        if target.path in clashing
        else target
        for target in unique
    ]


@cache
def _case_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(CASES.glob("*/*.py")) if path.name != "conftest.py"}


@cache
def _case(name: str) -> Target:
    return read_target(_case_files()[name], name, in_corpus=True)


def _named(word: str, base: Path) -> list[Target]:
    if not word.strip():  # an unset shell variable, which would otherwise name the whole folder
        raise UsageError("a target's name is empty")
    path = Path(os.path.abspath(base / os.path.expanduser(word)))
    if word in _case_files() and not path.is_file():
        return [_case(word)]
    if path.is_file():
        return [_file(path, path.name)]
    if path.is_dir():
        return _folder(path)
    pattern = word.lower().removeprefix("cases/").removesuffix(".py").rstrip("/")
    cases = [
        _case(name)
        for name, file in _case_files().items()
        if any(fnmatchcase(spelling, pattern) for spelling in (name, f"{file.parent.name}/{name}", file.parent.name))
    ]
    files = [base / found for found in sorted(glob.glob(word, root_dir=base, recursive=True)) if found.endswith(".py")]
    if cases and not (files and word.endswith(".py")):  # "*" means the corpus, not whatever lies in this folder
        return cases
    if found := [_file(file, file.name) for file in files if file.name not in ("conftest.py", "__init__.py")]:
        return found
    if "::" in word:
        file, *_, test = word.split("::")
        raise UsageError(f"a target is a whole file; to choose a test, write: {file} -- -k {shlex.quote(test)}")
    known = [
        *_case_files(),
        *(f"{file.parent.name}/*" for file in _case_files().values()),
        *glob.glob("*.py", root_dir=base),
    ]
    raise UsageError(f"no case, file or folder is called {word!r}.{did_you_mean(word, known)}")


def _file(path: Path, name: str) -> Target:
    if path.suffix not in (".py", ""):  # a notebook is valid Python that does nothing, and would pass
        advice = {".toml": "; give a matrix with --matrix", ".ipynb": "; export the notebook as a script"}
        raise UsageError(f"{path}: a target is a .py file{advice.get(path.suffix, '')}")
    if _case_files().get(path.stem) == path.resolve():
        return _case(path.stem)
    return read_target(path, name, in_corpus=False)


def _folder(root: Path) -> list[Target]:
    files = []
    for folder, inner, names in os.walk(root):
        inner[:] = sorted(name for name in inner if _is_searched(Path(folder, name)))
        paths = (Path(folder, name) for name in sorted(names) if name.endswith(".py"))
        files += [path for path in paths if is_named_as_tests(path) or _has_case_header(path)]
    targets = [_file(path, str(path.relative_to(root))) for path in files]
    if not targets:
        raise UsageError(f"{root} holds no test_*.py, *_test.py or case file; name a script by its path")
    # In a folder, a test_helpers.py with no tests is pytest's to pass over, not a script to call passed.
    return [replace(target, is_script=False) if target.header is None else target for target in targets]


def _is_searched(folder: Path) -> bool:
    is_environment = any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    return not (folder.name.startswith(".") or folder.name in _NOT_SEARCHED or is_environment)


def _has_case_header(path: Path) -> bool:
    if not (path.is_file() and b"tool.gpumatrix" in path.read_bytes()):
        return False
    return read_target(path, path.name, in_corpus=False).header is not None
