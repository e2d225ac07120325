"""A folder of wheels for another machine: downloaded where they exist, built here where they do not."""

import shutil
import sys
import tempfile
from collections.abc import Iterable
from importlib.metadata import distribution, distributions
from pathlib import Path

from msgspec.structs import replace

from gpumatrix.envs import pythons
from gpumatrix.envs.from_source import make_wheel
from gpumatrix.envs.install import environment
from gpumatrix.envs.uv import UvFailed, cut_off_arguments, uv
from gpumatrix.envs.wheels import pack, write_wheel
from gpumatrix.machine.elsewhere import wheel_tags
from gpumatrix.machine.indexes import Index, IndexSettings
from gpumatrix.machine.paths import CASES, MATRICES, PACKAGE, PUBLISHED
from gpumatrix.machine.web import download
from gpumatrix.model.digest import digest
from gpumatrix.model.errors import CannotRun
from gpumatrix.model.lock import Lock
from gpumatrix.model.names import version
from gpumatrix.model.words import Verdict
from gpumatrix.plan.index_pages import File, best_wheel, files_of, how_fitting


class Wheelhouse:
    def __init__(self, folder: Path, python: str, settings: IndexSettings) -> None:
        self._folder, self._python, self._settings = folder, python, settings
        self._here = [one for one in (pythons.OWN, *pythons.installed()) if one.minor == python]

    def add(self, name: str, lock: Lock) -> Path:
        package = lock.packages[name]
        # One folder for each source: two builds can have one file name.
        folder = self._folder / (digest(package.origin)[:8] if package.origin else "")
        folder.mkdir(parents=True, exist_ok=True)
        if package.make:
            return Path(shutil.copy(self._flash_attn(lock, compiled=package.make == "compile"), folder))
        if (package.location or "").partition("#")[0].endswith(".whl"):
            return self._checked(download(package.location or "", folder, self._settings))
        if not package.location and (file := best_wheel(self._files(name, package.version, lock), self._python)):
            return download(file.url, folder, self._settings)
        asked = f"{name} @ {package.location}" if package.location else f"{name}=={package.version}"
        return self._checked(self._build(asked, lock, folder))

    def add_gpumatrix(self) -> Path:
        """From the files that are running, whether they are a checkout or an installed wheel."""
        own = distribution("gpumatrix")
        files = {f"gpumatrix/{name}": content for name, content in _contents(PACKAGE)}
        for folder in (CASES, MATRICES, PUBLISHED):
            files |= {f"gpumatrix/data/{folder.name}/{name}": content for name, content in _contents(folder)}
        return write_wheel(self._folder, "gpumatrix", own.version, own.requires or (), files)

    def _files(self, name: str, number: str, lock: Lock) -> list[File]:
        indexes = (*(Index(url, flat=True) for url in lock.find_links), *self._settings.indexes)
        found = []
        for index in indexes:
            found += (listed := files_of(name, index, self._settings))
            if listed and not index.flat:  # uv stops at the first index that has the package
                break
        return [file for file in found if version(file.version) == version(number)]

    def _build(self, requirement: str, lock: Lock, folder: Path) -> Path:
        python = self._here[0].path if self._here else sys.executable  # any Python builds a pure package
        with tempfile.TemporaryDirectory(prefix="gpumatrix-") as scratch:
            options = ["--no-deps", "--reinstall", f"--python={python}", *cut_off_arguments(lock.cut_off)]
            try:
                uv("pip", "install", *options, f"--target={scratch}", requirement)
            except UvFailed as failure:
                raise CannotRun(Verdict.ABORTED, failure.explained(resolving=False).reason) from None
            [built] = distributions(path=[scratch])
            tag = next(line[5:] for line in (built.read_text("WHEEL") or "").splitlines()[::-1] if line[:4] == "Tag:")
            ours = ("INSTALLER", "REQUESTED", "RECORD", "direct_url.json", "uv_cache.json", "uv_build.json")
            files = {
                name: content
                for name, content in _contents(Path(scratch))
                if not name.startswith(("bin/", ".")) and name.partition(".dist-info/")[2] not in ours
            }
            stem = next(Path(scratch).glob("*.dist-info")).stem
            return pack(folder, stem, tag, files)

    def _flash_attn(self, lock: Lock, *, compiled: bool) -> Path:
        if not compiled:
            return make_wheel(lock, sys.executable)
        if not self._here or any(package.borrowed for package in lock.packages.values()):
            reason = (
                f"compiling flash-attn for a bundle needs Python {self._python} here, and a torch that is not a host's"
            )
            raise CannotRun(Verdict.ABORTED, reason)
        lock = replace(lock, interpreter=self._here[0])
        with environment(lock) as made:
            return self._checked(make_wheel(lock, made.python))

    def _checked(self, wheel: Path) -> Path:
        if not how_fitting(wheel.name, wheel_tags(self._python)):
            raise CannotRun(Verdict.ABORTED, f"{wheel.name} does not fit the target; make the bundle on a like machine")
        return wheel


def _contents(folder: Path) -> Iterable[tuple[str, bytes]]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
    return ((path.relative_to(folder).as_posix(), path.read_bytes()) for path in files)
