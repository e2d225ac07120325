"""Fills a release's empty bytecode folder faster than importing would. Python still checks each file that it loads."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

SOURCES = ".sources"  # in a bytecode folder: says where one installation of its sources is
RELEASES_TRIED = 3
# Patterns, since parsing a file takes nearly as long as compiling it. A wrong guess only costs time.
_NOT_RUN_AT_IMPORT = r"\n(?:def |class |if .*(?:TYPE_CHECKING|__main__)).*(?:\n+[ )].*)*"
_IMPORT = r"\n *(?:from +(\.*)([\w.]*) +import +(\([^)]*|.*)|import +([\w.]+))"


def borrow(bytecode: Mapping[str, str]) -> None:
    """From other releases of each package, for the sources that uv has made links to one and the same file."""
    for site, links in bytecode.items():
        for top in os.listdir(links):
            with suppress(OSError):
                folder = os.readlink(os.path.join(links, top))
                for other in _other_releases(folder) if _is_empty(folder) else ():
                    _link_alike(other, folder, os.path.join(site, top))


def compile_torch(bytecode: Mapping[str, str], preload: Sequence[str], processes: int) -> None:
    """On all cores, and once: parents that started together would each compile all of it, in step."""
    folder = next(filter(os.path.isdir, (os.path.join(links, "torch") for links in bytecode.values())), None)
    if folder and (child := os.fork()):  # so that what this imports is not in the cells
        os.waitpid(child, 0)
    elif folder:
        try:
            import fcntl

            fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
            is_new = _is_empty(folder)
            borrow(bytecode)
            if is_new:
                _compile(list(imported_by(preload, list(bytecode))), processes)
        finally:
            os._exit(0)


def imported_by(roots: Sequence[str], sites: Sequence[str]) -> Iterator[str]:
    """The files that importing `roots` is likely to load."""
    import re

    waiting, seen = list(roots), {""}
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        stems = [os.path.join(site, *name.split(".")) for site in sites]
        path = next((stem + end for stem in stems for end in ("/__init__.py", ".py") if os.path.isfile(stem + end)), "")
        if path:
            yield path
            waiting.append(name.rpartition(".")[0])
            parts = [*name.split("."), *([""] if path.endswith("/__init__.py") else [])]
            with open(path, encoding="latin-1") as file:
                code = re.sub(_NOT_RUN_AT_IMPORT, "", f"\n{file.read()}")
            for dots, source, names, plain in re.findall(_IMPORT, code):
                module = ".".join(filter(None, [*(parts[: -len(dots)] if dots else ()), source, plain]))
                waiting += [module, *(f"{module}.{one}" for one in re.findall(r"\w+", names))]


def _compile(files: Sequence[str], processes: int) -> None:
    import warnings
    from compileall import compile_file

    warnings.simplefilter("ignore")
    largest_first = sorted(files, key=os.path.getsize, reverse=True)
    for number in range(processes):
        if os.fork() == 0:
            try:
                for path in largest_first[number::processes]:
                    compile_file(path, quiet=2)
            finally:
                os._exit(0)
    for _ in range(processes):
        os.wait()


def _is_empty(folder: str) -> bool:
    return all(name.startswith(".") for name in os.listdir(folder))


def _other_releases(folder: str) -> list[str]:
    store, name = os.path.split(folder)
    kind = name.rpartition("-")[0]
    others = [os.path.join(store, one) for one in os.listdir(store) if kind and one.rpartition("-")[0] == kind]
    return sorted((one for one in others if not _is_empty(one)), key=os.path.getmtime)[-RELEASES_TRIED:]


def _link_alike(other: str, folder: str, sources: str) -> None:
    with open(os.path.join(other, SOURCES), "rb") as file:
        other_sources = os.fsdecode(file.read())
    for inner, _, names in os.walk(other):
        inner = inner[len(other) :]
        for name in names:
            source, compiled = f"{inner}/{name.partition('.')[0]}.py", f"{inner}/{name}"
            with suppress(OSError):
                if _was_made_from(other + compiled, other_sources + source, sources + source):
                    os.makedirs(folder + inner, exist_ok=True)
                    os.link(other + compiled, folder + compiled)


def _was_made_from(compiled: str, its_source: str, source: str) -> bool:
    """Python's own check is not enough: releases unpacked in one second often differ in a file of one size."""
    # pytest does not correct the file's name in the modules that it has rewritten.
    is_plain = compiled.endswith(".pyc") and "-pytest-" not in os.path.basename(compiled)
    return is_plain and os.path.samefile(its_source, source) and os.path.getmtime(compiled) > os.path.getmtime(source)
