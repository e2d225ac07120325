"""Append-only JSON Lines. Each run writes a file of its own, so runs never meet in one file."""

import secrets
import threading
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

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
        self._path = self._new_file()
        self._writing = threading.Lock()

    def append(self, cell: Cell) -> None:
        with self._writing:
            try:
                with self._path.open("ab") as file:
                    file.write(encode(cell))
            except OSError as error:
                self._path = self._new_file()  # a torn line is harmless only as the last of its file
                raise OSError(error.errno, error.strerror, str(self.folder)) from None

    def _new_file(self) -> Path:
        return self.folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(4)}.jsonl"


def encode(cell: Cell) -> bytes:
    return msgspec.json.encode(cell) + b"\n"


def read_cells(folders: Iterable[Path]) -> Iterator[Cell]:
    """Every record as it was stored; `merge` makes one of each cell."""
    versions: dict[str | None, dict[str, str]] = {}
    for folder in folders:
        if not folder.exists():
            raise UsageError(f"{folder}: there are no results here; `gpumatrix run` makes some")
        for path in sorted(folder.rglob("*.jsonl")) if folder.is_dir() else [folder]:
            for cell in _read_file(path):
                # Most of a record is its environment's versions: one copy serves all of its cells.
                known = versions.setdefault(cell.environment, cell.packages)
                yield replace(cell, packages=known) if known == cell.packages else cell


def _read_file(path: Path) -> Iterator[Cell]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            line = line.removeprefix(b"\xef\xbb\xbf")
            try:
                cell = _DECODER.decode(line)
            except (msgspec.DecodeError, UnicodeError) as error:
                stated = _stated_format(line)
                if stated is None and not (line.strip() and line.endswith(b"\n")):
                    continue  # a last line that is still being written, or whose run was killed
                _check_format(stated or FORMAT, path, number)
                raise UsageError(
                    f"{path}, line {number}: not a gpumatrix record ({error}); mend or remove the line"
                ) from None
            _check_format(cell.format, path, number)
            if cell.time.tzinfo is None:
                raise UsageError(f"{path}, line {number}: `time` needs a time zone, as in 2026-01-31T12:00:00Z")
            yield cell


def _stated_format(line: bytes) -> int | None:
    try:
        return msgspec.json.decode(line, type=_Versioned).format
    except (msgspec.DecodeError, UnicodeError):
        return None


def _check_format(stated: int, path: Path, number: int) -> None:
    if stated > FORMAT:
        raise UsageError(
            f"{path}, line {number}: results format {stated} is newer than this gpumatrix reads ({FORMAT}); "
            "upgrade gpumatrix"
        )
