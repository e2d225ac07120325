"""A cell's own folder: for temporary files, bytecode, the worker's report and its working directory."""

import os
import shutil
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

# Past these, the working folder's contents are linked, not copied.
COPIED_ENTRIES = 1000
COPIED_BYTES = 32 << 20


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.temporary = folder / "tmp"
        self.bytecode = folder / "bytecode"
        self.mirror = folder / "work"
        self.report = folder / "report.jsonl"
        self.suspicion = folder / "suspicion"  # appears when the cell may be about to change an environment
        self.temporary.mkdir()
        self.mirror.mkdir()

    def share_bytecode(self, kept_in: Mapping[str, str]) -> None:
        """Only installed code is shared. Python trusts bytecode to the second, too coarse for a file just edited."""
        for sources, folder in sorted(kept_in.items()):
            link = self.bytecode / sources.lstrip("/")
            link.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                link.symlink_to(folder)

    def working_copy(self, original: Path) -> Path:
        """Relative paths find what they would find in `original`, but what one cell writes no other sees."""
        copy = self.mirror / original.relative_to("/")
        copy.mkdir(parents=True, exist_ok=True)
        _copy_cheaply(original, copy, never=self.folder.parent)
        for above, mirrored in zip(original.parents, copy.parents, strict=False):  # for ../data
            for entry in _entries(above)[:COPIED_ENTRIES]:
                with suppress(FileExistsError):
                    (mirrored / entry.name).symlink_to(entry.path)
        return copy

    def copy_of(self, path: str) -> str:
        """So that `__file__` and relative paths lead to the same files. The original, if it was not copied."""
        copy = f"{self.mirror}{path}"
        is_copied = os.path.isfile(copy) and os.path.realpath(copy) == f"{self.mirror.resolve()}{path}"
        return copy if is_copied else path


@contextmanager
def scratch() -> Iterator[Scratch]:
    # Short, since sockets that multiprocessing makes in it may have 107 characters at most.
    with tempfile.TemporaryDirectory(prefix="gm-", ignore_cleanup_errors=True) as folder:
        yield Scratch(Path(folder).resolve())


def _copy_cheaply(original: Path, copy: Path, never: Path) -> None:
    entries_left, bytes_left = COPIED_ENTRIES, COPIED_BYTES
    waiting = deque([(_entries(original), copy)])
    while waiting:
        entries, into = waiting.popleft()
        for entry in entries:
            made = into / entry.name
            with suppress(OSError):  # it went away meanwhile, or is not ours to read
                if entry.is_dir(follow_symlinks=False) and not _is_tooling(entry, never):
                    if len(inside := _entries(Path(entry.path))) <= entries_left:
                        entries_left -= len(inside)
                        made.mkdir()
                        waiting.append((inside, made))
                        continue
                elif entry.is_file(follow_symlinks=False) and entry.stat().st_size <= bytes_left // 8:
                    bytes_left -= entry.stat().st_size
                    shutil.copy2(entry.path, made)
                    continue
                made.symlink_to(entry.path)


def _is_tooling(entry: os.DirEntry[str], scratch_root: Path) -> bool:
    is_scratch = entry.name.startswith("gm-") and os.path.dirname(entry.path) == str(scratch_root)
    marks = (os.path.join(entry.path, mark) for mark in ("pyvenv.cfg", "CACHEDIR.TAG"))
    return is_scratch or entry.name.startswith((".", "__pycache__")) or any(map(os.path.exists, marks))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []
