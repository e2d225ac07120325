"""A bundle as its target reads it: release lists, locks and wheels, with no network."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gpumatrix.envs import flash_attn, host, pythons
from gpumatrix.envs.shipped import timeless_key
from gpumatrix.machine.host import platform_name
from gpumatrix.machine.indexes import read_index_settings
from gpumatrix.model.digest import digest
from gpumatrix.model.errors import CannotRun, UsageError
from gpumatrix.model.job import Job, Refusal, Source
from gpumatrix.model.lock import Interpreter, Lock
from gpumatrix.model.names import version
from gpumatrix.model.words import Verdict
from gpumatrix.plan.releases import Catalog, Listing

MANIFEST = "bundle.json"
WHEELS = "wheels"


class Entry(msgspec.Struct, frozen=True):
    key: str
    as_of: date | None
    variant: str
    lock: Lock | None = None  # each `location` is the name of a file among the wheels
    refusal: Refusal | None = None


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    arguments: str  # that say what it was made for
    python: str
    platform: str
    listings: dict[str, Listing]
    entries: list[Entry]
    harness: list[str]  # the wheels that the launcher installs


def entry_for(job: Job) -> Entry:
    """Without its lock. The variant is what the target's GPU and driver have a say in."""
    combination, header = job.combination, job.target.header
    builds = bool(header and header.builds_extension and combination.built_for)
    key = digest(timeless_key(combination), combination.cuda, combination.built_for, builds)
    build = job.build.cuda if job.build and not job.build.from_pypi else None
    return Entry(key, combination.as_of, digest(build, flash_attn.needs_kernels(job)))


class Bundle(Catalog):
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        super().__init__(read_index_settings())
        self._wheels, self._manifest = folder / WHEELS, manifest
        self._entries: dict[str, list[Entry]] = {}
        for entry in manifest.entries:
            self._entries.setdefault(entry.key, []).append(entry)

    def listing(self, name: str, suffices: Callable[[Listing], object] | None = None) -> Listing:
        if name not in self._manifest.listings:
            raise self._lacking(name)
        return self._manifest.listings[name]

    def lock(self, job: Job, *, any_build: bool = False) -> Lock:
        wanted = entry_for(job)
        found = [
            entry
            for entry in self._entries.get(wanted.key, [])
            if entry.as_of in (wanted.as_of, None) and (any_build or entry.variant == wanted.variant)
        ]
        if lock := next((entry.lock for entry in found if entry.lock), None):
            return self._here(lock, job)
        if refusal := next((entry.refusal for entry in found), None):
            raise CannotRun(refusal.verdict, refusal.reason)
        is_other_gpu = any(entry.as_of in (wanted.as_of, None) for entry in self._entries.get(wanted.key, []))
        raise self._lacking("the build for this GPU (see --gpu and --driver)" if is_other_gpu else "this combination")

    def _lacking(self, what: str) -> CannotRun:
        return CannotRun(Verdict.ABORTED, f"the bundle lacks {what}; it was made with: {self._manifest.arguments}")

    def _here(self, lock: Lock, job: Job) -> Lock:
        expected = {name: package.version for name, package in lock.packages.items() if package.borrowed}
        interpreter = self._interpreter(job.combination.python, expected)
        packages = {}
        for name, package in lock.packages.items():
            if name not in expected:
                wheel = self._wheels / (package.location or "")
                if not wheel.is_file() or wheel.stat().st_size != package.size:
                    raise CannotRun(Verdict.ABORTED, f"the bundle's {wheel.name} is missing or cut short")
                packages[name] = replace(package, location=wheel.as_uri())
        own = {*packages, *(pin.name for pin in job.combination.pins if pin.source is Source.ABSENT)}
        for name in sorted(host.with_dependencies(expected, interpreter) - own):
            packages[name] = host.borrow(name, interpreter)
            for needed in host.requirements_of(name, interpreter):  # which the freeze file could not tell
                if needed.name in own & set(packages) and not needed.specifier.contains(
                    packages[needed.name].version, True
                ):
                    raise CannotRun(Verdict.ABORTED, f"the host's {name} needs {needed}, and the bundle has another")
        builder = lock.builder and self._here(lock.builder, job)
        return replace(lock, interpreter=interpreter, packages=packages, builder=builder)

    def _interpreter(self, named: str | None, expected: dict[str, str]) -> Interpreter:
        """The first of the right version that has what the freeze file promised."""
        minor = self._manifest.python
        problems = []
        for interpreter in _interpreters(named, minor):
            if interpreter.minor == minor:
                present = host.host_packages(interpreter) if expected else {}
                differing = [
                    f"{name} {number}"
                    for name, number in expected.items()
                    if name not in present or version(present[name].version) != version(number)
                ]
                if not differing:
                    return interpreter
                problems.append(f"{interpreter.path} lacks {', '.join(differing)}, which its freeze file listed")
        raise CannotRun(Verdict.ABORTED, f"the bundle does not fit: {(problems or [f'it is for Python {minor}'])[0]}")


def _interpreters(named: str | None, minor: str) -> Iterator[Interpreter]:
    if not named or f"{named}.".startswith(f"{minor}."):
        for path in filter(None, (sys.executable, shutil.which("python3"), shutil.which(f"python{minor}"))):
            with suppress(CannotRun):
                yield pythons.inspect(path)
    yield from (one for one in pythons.candidates(named or minor, None) if isinstance(one, Interpreter))


def open_bundle(folder: Path) -> Catalog:
    path = folder.expanduser().resolve() / MANIFEST
    try:
        manifest = msgspec.json.decode(path.read_bytes(), type=Manifest)
    except (OSError, msgspec.DecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"{folder} is not a bundle: {MANIFEST}: {cause}") from None
    if manifest.platform != platform_name():
        raise UsageError(f"{folder} was made for {manifest.platform}, and this is {platform_name()}")
    os.environ["UV_OFFLINE"] = "1"
    return Bundle(path.parent, manifest)
