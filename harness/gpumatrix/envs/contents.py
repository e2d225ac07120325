"""What an installed environment really holds, and where its bytecode goes."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from gpumatrix.envs.integrity import state_of
from gpumatrix.machine.paths import cache_dir, write_atomically
from gpumatrix.model.digest import digest
from gpumatrix.model.lock import Environment, Interpreter
from gpumatrix.worker.bytecode import SOURCES


def describe(folder: Path, sites: Sequence[Path], interpreter: Interpreter) -> Environment:
    from importlib.metadata import distributions

    versions: dict[str, str] = {}
    modules: dict[str, str] = {}
    contents: dict[str, list[str]] = defaultdict(list)
    entry_points: list[str] = []
    footprint: dict[str, tuple[int, int]] = {}
    file_count = 0
    bytecode = {interpreter.stdlib: str(_standard_bytecode(interpreter))}
    for number, site in enumerate(sites):
        owners: dict[str, list[str]] = defaultdict(list)
        for one in distributions(path=[str(site)]):
            metadata = (one.read_text("METADATA") or one.read_text("PKG-INFO") or "").partition("\n\n")[0]
            fields = dict(re.findall(r"(?m)^(Name|Version): *(\S+)", metadata))
            name = canonicalize_name(fields["Name"])
            versions[name] = fields["Version"]
            entry_points += [f"{point} {versions[name]}" for point in one.entry_points if "_scripts" not in point.group]
            by_top = _files_by_top(one.read_text("RECORD"), one.read_text("top_level.txt"))
            if by_top and number == 0:  # the others are borrowed
                lines = [line for files in by_top.values() for line in files]
                largest = max(lines, key=_recorded_size)  # small ones, like nvidia/__init__.py, have many owners
                footprint[name] = _inode(site / largest.partition(",")[0]), sum(map(_recorded_size, lines))
                file_count += len(lines)
            for top, files in by_top.items():
                first, is_hashed = site / files[0].partition(",")[0], "sha256=" in files[0]
                owners[top].append(digest(name, versions[name], files, _stamp(first), is_hashed or _inode(first)))
                modules[top.partition(".")[0]] = name
                contents[top.partition(".")[0]].append(digest(files) if is_hashed else owners[top][-1])
        bytecode[str(site)] = str(_link_bytecode(folder / f"bytecode{number}", site, owners))
    folder.touch()
    return Environment(
        folder=str(folder),
        site=str(sites[0]),
        state=state_of(sites[0]),
        made=folder.stat().st_mtime_ns,  # by the file system's clock
        files=file_count,
        footprint=footprint,
        bytecode=bytecode,
        versions=dict(sorted(versions.items())),
        modules=modules,
        contents={top: digest(sorted(parts)) for top, parts in contents.items()},
        start_up=digest({path.name: path.read_bytes() for site in sites for path in site.glob("*.pth")}),
        entry_points=digest(sorted(entry_points)),
        cuda=_torch_cuda(sites),
    )


def _files_by_top(record: str | None, top_level: str | None) -> dict[str, list[str]]:
    files: dict[str, list[str]] = defaultdict(list)
    for line in (record or top_level or "").splitlines():
        files[line.partition(",")[0].partition("/")[0]].append(line)
    is_code = re.compile(r"(?!__pycache__$|.*\.(dist-info|pth|libs)$)\w").match
    return {top: lines for top, lines in files.items() if is_code(top)}


def _link_bytecode(links: Path, site: Path, owners: dict[str, list[str]]) -> Path:
    """One folder for each distribution serves all environments, so only the first to import a module compiles it."""
    links.mkdir()
    for top, owned_by in owners.items():
        if (site / top).is_dir():
            folder = _shared(top, sorted(owned_by))
            write_atomically(folder / SOURCES, os.fsencode(site / top))
            (links / top).symlink_to(folder)
    return links


def _standard_bytecode(interpreter: Interpreter) -> Path:
    """Starts from what came with the interpreter. Python replaces a stale link, and never writes through it."""
    folder = _shared("standard-library", interpreter)
    if not (folder / "encodings").exists():
        for sources, inner, _ in os.walk(interpreter.stdlib):
            inner[:] = [
                name for name in inner if name.isidentifier() and name not in ("test", "idlelib", "__pycache__")
            ]
            kept = folder / os.path.relpath(sources, interpreter.stdlib)
            kept.mkdir(exist_ok=True)
            for compiled in Path(sources, "__pycache__").glob("*[0-9][0-9].pyc"):
                with suppress(FileExistsError):
                    (kept / compiled.name).symlink_to(compiled)
    return folder


def _shared(name: str, identity: object) -> Path:
    folder = cache_dir() / "bytecode" / f"{name}-{digest(identity)}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _recorded_size(line: str) -> int:
    size = line.rpartition(",")[2]
    return int(size) if size.isdigit() else 0


def _inode(path: Path) -> int:
    with suppress(OSError):
        return os.stat(path).st_ino
    return 0


def _stamp(path: Path) -> int:
    """Links share it and copies do not. Python looks only at whole seconds, which two builds may have in common."""
    with suppress(OSError):
        return os.stat(path).st_mtime_ns
    return 0


def _torch_cuda(sites: Sequence[Path]) -> str | None:
    for site in sites:
        with suppress(OSError):
            stated = re.search(r"""(?m)^cuda\b.*= *['"]([\d.]+)""", (site / "torch/version.py").read_text("utf-8"))
            return stated[1] if stated else "cpu"
    return None
