"""A copy of an environment that may be edited. The one in the cache shares its files with uv's cache and its peers."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpumatrix.envs.install import environment
from gpumatrix.machine.paths import cache_dir
from gpumatrix.model.lock import Lock

# Nearly all of torch's bytes, and nothing that anyone adds a print to.
_COMPILED = frozenset({".so", ".dylib", ".a"})


@contextmanager
def private_copy(lock: Lock) -> Iterator[Path]:
    with environment(lock) as shared, tempfile.TemporaryDirectory(prefix="shell-", dir=cache_dir()) as scratch:
        folder = Path(scratch, "env")
        shutil.copytree(shared.folder, folder, symlinks=True, copy_function=_copy_unless_compiled)
        for script in (folder / "bin").iterdir():
            if not script.is_symlink() and script.is_file() and b"\0" not in (text := script.read_bytes()):
                script.write_bytes(text.replace(os.fsencode(shared.folder), os.fsencode(folder)))
        yield folder


def _copy_unless_compiled(source: str, copy: str) -> None:
    if _COMPILED.isdisjoint(Path(source).suffixes):
        shutil.copy2(source, copy)
    else:
        os.link(source, copy)
