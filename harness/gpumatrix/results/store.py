"""Append-only JSON Lines. Each run writes a file of its own, so runs never meet in one file."""

import os
import secrets
import threading
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from gpumatrix.machine.paths import LOCAL_RESULTS
from gpumatrix.model.cell import FORMAT, Cell
from gpumatrix.model.errors import UsageError

_DECODER = msgspec.json.Decoder(Cell)


class _Versioned(msgspec.Struct):
    format: int


class Store:
    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if folder == LOCAL_RESULTS:
                (folder.parent / ".gitignore").write_text("*\n")
        except OSError as error:
            raise UsageError(f"cannot keep results in {folder}: {error.strerror}") from None
        self.folder = folder
        self._path = folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(4)}.jsonl"
        self._writing = threading.Lock()

    def append(self, cell: Cell) -> None:
        with self._writing, self._path.open("ab") as file:
            file.write(encode(cell))
            file.flush()
            os.fsync(file.fileno())


def encode(cell: Cell) -> bytes:
    return msgspec.json.encode(cell) + b"\n"


def read_cells(folders: Iterable[Path]) -> Iterator[Cell]:
    """Every record as it was stored; `merge` makes one of each cell."""
    for folder in folders:
        if not folder.exists():
            raise UsageError(f"{folder}: there are no results here; `gpumatrix run` makes some")
        for path in sorted(folder.rglob("*.jsonl")) if folder.is_dir() else [folder]:
            yield from _read_file(path)


def _read_file(path: Path) -> Iterator[Cell]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            line = line.removeprefix(b"\xef\xbb\xbf")
            try:
                cell = _DECODER.decode(line)
            except (msgspec.DecodeError, UnicodeError) as error:
                if not line.strip() or not line.endswith(b"\n"):
                    continue  # a last line that is still being written, or whose run was killed
                raise UsageError(f"{path}, line {number}: {_what_is_wrong(line, error)}") from None
            if cell.format > FORMAT:
                raise UsageError(f"{path}, line {number}: {_too_new(cell.format)}")
            yield cell


def _what_is_wrong(line: bytes, error: Exception) -> str:
    try:
        stated = msgspec.json.decode(line, type=_Versioned).format
    except (msgspec.DecodeError, UnicodeError):
        stated = FORMAT
    return _too_new(stated) if stated > FORMAT else f"not a gpumatrix record ({error}); mend or remove the line"


def _too_new(stated: int) -> str:
    return f"results format {stated} is newer than this gpumatrix reads ({FORMAT}); upgrade gpumatrix"
