"""A lock -> an environment in the cache, made once and shared by every run."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from gpumatrix.envs.contents import describe
from gpumatrix.envs.holding import exclusively, in_use
from gpumatrix.envs.uv import UvFailed, cut_off_arguments, uv
from gpumatrix.machine.paths import cache_dir, write_atomically
from gpumatrix.model.digest import digest
from gpumatrix.model.errors import CannotRun
from gpumatrix.model.lock import Environment, Lock
from gpumatrix.model.words import Verdict

MANIFEST = "gpumatrix.json"  # written last: an environment without one is half built


def folder_of(lock: Lock) -> Path:
    borrowed = [package.borrowed for package in lock.packages.values()]
    return cache_dir() / "envs" / digest(lock.interpreter, lock.versions, lock.origins, borrowed)


@contextmanager
def environment(lock: Lock) -> Iterator[Environment]:
    """Nothing removes the environment while this is open."""
    folder = folder_of(lock)
    with in_use(folder):
        with exclusively(folder) as held:
            found = _existing(folder) or _install(lock, folder, held)
        (folder / MANIFEST).touch()  # when it was last used
        yield found


def _existing(folder: Path) -> Environment | None:
    with suppress(OSError, msgspec.DecodeError):
        found = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Environment)
        if found.folder == str(folder) and Path(found.python).exists():
            return found
    return None


def _install(lock: Lock, folder: Path, held: int) -> Environment:
    shutil.rmtree(folder, ignore_errors=True)
    try:
        uv("venv", "--no-project", f"--python={lock.interpreter.path}", folder, holding=[held])
        site = next(folder.glob("lib/python*/site-packages"))
        _sync(lock, folder, held)
        sites = [site, *_link_borrowed(lock, folder, site)]
        if any(package.make for package in lock.packages.values()):
            from gpumatrix.envs.from_source import make_wheel

            python = str(folder / "bin/python")
            uv("pip", "install", "--no-deps", f"--python={python}", make_wheel(lock, python), holding=[held])
        made = describe(folder, sites, lock.interpreter)
    except UvFailed as failure:
        shutil.rmtree(folder, ignore_errors=True)
        raise failure.explained(resolving=False) from None
    if missing := sorted(set(lock.packages) - set(made.versions)):
        raise CannotRun(Verdict.ABORTED, f"uv did not install {', '.join(missing)}; look at its settings")
    write_atomically(folder / MANIFEST, msgspec.json.encode(made))
    return made


def _sync(lock: Lock, folder: Path, held: int) -> None:
    wanted = {name: package for name, package in lock.packages.items() if not package.borrowed and not package.make}
    lines = [f"{name} @ {one.location}" if one.location else f"{name}=={one.version}" for name, one in wanted.items()]
    # uv judges a local project by its pyproject.toml alone, and would reuse a build of older sources.
    rebuilt = [f"--reinstall-package={name}" for name, one in wanted.items() if (one.origin or "").startswith("local")]
    requirements = folder / "requirements.txt"
    write_atomically(requirements, "\n".join(lines).encode())
    options = [*rebuilt, *(f"--find-links={url}" for url in lock.find_links), *cut_off_arguments(lock.cut_off)]
    uv(
        "pip",
        "sync",
        "--allow-empty-requirements",
        f"--python={folder}/bin/python",
        requirements,
        *options,
        holding=[held],
    )
    requirements.unlink()  # its addresses may hold credentials


def _link_borrowed(lock: Lock, folder: Path, site: Path) -> list[Path]:
    """Links to chosen packages only: a path to the whole host would undo `absent`."""
    paths = {Path(path).name: path for package in lock.packages.values() for path in package.borrowed}
    if not paths:
        return []
    links = folder / "host" / "site-packages"
    links.mkdir(parents=True)
    for name, path in paths.items():
        (links / name).symlink_to(path)
    (site / "gpumatrix-host.pth").write_text(f"import site; site.addsitedir({str(links)!a})\n")
    return [links]
