"""A lock -> an environment in the cache, made once and shared by every run."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpumatrix.envs import integrity, manifest
from gpumatrix.envs.budget import make_room
from gpumatrix.envs.contents import describe
from gpumatrix.envs.downloads import downloading, not_downloaded
from gpumatrix.envs.holding import exclusively, in_use
from gpumatrix.envs.uv import UvFailed, cut_off_arguments, uv
from gpumatrix.machine.paths import write_atomically
from gpumatrix.model.errors import CannotRun
from gpumatrix.model.lock import Environment, Lock
from gpumatrix.model.words import Verdict


@contextmanager
def environment(lock: Lock) -> Iterator[Environment]:
    """Nothing removes the environment while this is open."""
    with in_use(manifest.folder_of(lock)):
        yield made_sound(lock)


def made_sound(lock: Lock) -> Environment:
    """The environment as it is, or made anew if it is missing, half built or damaged."""
    folder = manifest.folder_of(lock)
    with exclusively(folder) as held:
        found = manifest.read(folder)
        if found and integrity.is_intact(found):
            (folder / manifest.MANIFEST).touch()  # when it was last used
            return found
        try:
            if found:
                integrity.condemn(found)
            make_room([lock])
            with downloading():
                return _install(lock, folder, held)
        except UvFailed as failure:
            shutil.rmtree(folder, ignore_errors=True)
            raise failure.explained(resolving=False) from None


def _install(lock: Lock, folder: Path, held: int) -> Environment:
    shutil.rmtree(folder, ignore_errors=True)
    uv("venv", "--no-project", f"--python={lock.interpreter.path}", folder, holding=[held])
    site = next(folder.glob("lib/python*/site-packages"))
    _sync(lock, folder, held)
    sites = [site, *_link_borrowed(lock, folder, site)]
    if any(package.make for package in lock.packages.values()):
        from gpumatrix.envs.from_source import make_wheel

        python = str(folder / "bin/python")
        uv("pip", "install", "--no-deps", f"--python={python}", make_wheel(lock, python), holding=[held])
    made = describe(folder, sites, lock.interpreter)
    if missing := sorted(set(lock.packages) - set(made.versions)):
        raise CannotRun(Verdict.ABORTED, f"uv did not install {', '.join(missing)}; look at its settings")
    manifest.write(made)
    return made


def _sync(lock: Lock, folder: Path, held: int) -> None:
    wanted = {name: package for name, package in lock.packages.items() if not package.borrowed and not package.make}
    lines = [f"{name} @ {one.location}" if one.location else f"{name}=={one.version}" for name, one in wanted.items()]
    # uv judges a local project by its pyproject.toml alone, and would reuse a build of older sources.
    rebuilt = [f"--reinstall-package={name}" for name, one in wanted.items() if (one.origin or "").startswith("local")]
    requirements = folder / "requirements.txt"
    write_atomically(requirements, "\n".join(lines).encode())
    options = [*rebuilt, *(f"--find-links={url}" for url in lock.find_links), *cut_off_arguments(lock.cut_off)]
    command = [
        "pip",
        "sync",
        "--allow-empty-requirements",
        f"--python={folder}/bin/python",
        str(requirements),
        *options,
    ]
    if not_downloaded([lock]) or lock.origins or not _succeeds_offline(command, held):
        uv(*command, holding=[held])
    requirements.unlink()  # its addresses may hold credentials


def _succeeds_offline(command: list[str], held: int) -> bool:
    """uv would ask the index about every package again, though it has their files."""
    with suppress(UvFailed):
        uv(*command, "--offline", holding=[held])
        return True
    return False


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
