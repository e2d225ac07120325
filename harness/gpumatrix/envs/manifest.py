"""Each environment's account of itself. It is written last, so an environment without one is not to be used."""

from contextlib import suppress
from pathlib import Path

import msgspec

from gpumatrix.machine.paths import cache_dir, write_atomically
from gpumatrix.model.digest import digest
from gpumatrix.model.lock import Environment, Lock

MANIFEST = "gpumatrix.json"
_DECODER = msgspec.json.Decoder(Environment)


def folder_of(lock: Lock) -> Path:
    borrowed = [package.borrowed for package in lock.packages.values()]
    layout = Environment.__struct_fields__  # another release of gpumatrix may be using the cache
    return cache_dir() / "envs" / digest(layout, lock.interpreter, lock.versions, lock.origins, borrowed)


def folders() -> list[Path]:
    return list(cache_dir().glob("envs/[!.]*"))


def read(folder: Path) -> Environment | None:
    with suppress(OSError, msgspec.DecodeError):
        found = _DECODER.decode((folder / MANIFEST).read_bytes())
        return found if found.folder == str(folder) else None
    return None


def write(environment: Environment) -> None:
    write_atomically(Path(environment.folder, MANIFEST), msgspec.json.encode(environment))


def withdraw(folder: Path) -> None:
    (folder / MANIFEST).unlink(missing_ok=True)


def last_used(folder: Path) -> float:
    with suppress(OSError):
        return (folder / MANIFEST).stat().st_mtime
    return 0
