"""A job -> its lock: from this run, from the cache, from the shipped locks, or from uv."""

import shutil
import threading
from collections import defaultdict
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from gpumatrix.envs import flash_attn, pythons, rules
from gpumatrix.envs.shipped import shipped_lock
from gpumatrix.envs.solve import NO_UPLOAD_TIMES, solve
from gpumatrix.machine.host import platform_name
from gpumatrix.machine.paths import cache_dir, write_atomically
from gpumatrix.model.digest import digest
from gpumatrix.model.errors import CannotRun, UsageError
from gpumatrix.model.job import Build, Combination, Job, Pin, Source
from gpumatrix.model.lock import Lock
from gpumatrix.model.names import version
from gpumatrix.plan.builds import NIGHTLY, Devices, pinned_torch, place
from gpumatrix.plan.releases import Catalog


class Locker:
    def __init__(self, catalog: Catalog, devices: Devices, *, may_compile: bool = False) -> None:
        self._catalog, self._devices, self._may_compile = catalog, devices, may_compile
        self._known: dict[str, Lock | CannotRun] = {}
        self._solving: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def settle(self, job: Job) -> Job:
        """Places a job whose torch is not pinned, once a lock has said which torch it gets."""
        if pinned_torch(job):
            return job
        torch = self._resolved(self.to_resolve(job), None).packages.get("torch")
        if torch is None:
            needs_gpu = job.target.header and job.target.header.gpu_need
            return job if needs_gpu else replace(job, gpu=None)
        return job if torch.location or torch.borrowed else place(job, torch.version, self._devices)

    def lock(self, job: Job) -> Lock:
        lock = self._resolved(self.to_resolve(job), job.build)
        if release := flash_attn.wanted_release(job.combination, self._catalog):
            if _needs_kernels(job):
                wheel = flash_attn.with_kernels(release, job, lock, self._catalog, may_compile=self._may_compile)
            else:
                wheel = flash_attn.python_only(release, self._catalog)
            lock = replace(lock, packages=lock.packages | {flash_attn.NAME: wheel})
        if job.combination.built_for and job.target.header and job.target.header.builds_extension:
            alone = Combination((Pin("torch", job.combination.built_for),), python=lock.interpreter.path)
            lock = replace(lock, builder=self._resolved(replace(alone, as_of=lock.cut_off.as_of), None))
        return lock

    def to_resolve(self, job: Job) -> Combination:
        """What uv is asked about."""
        combination = replace(job.combination, cuda=None, built_for=None)
        if any(pin.source is Source.HOST for pin in combination.pins):
            combination = replace(combination, python=_host_python(combination.python))
        if release := flash_attn.wanted_release(combination, self._catalog):
            combination = flash_attn.set_aside(combination, release, needs_wheel=_needs_kernels(job))
        return combination

    def _resolved(self, combination: Combination, build: Build | None) -> Lock:
        if build and build.from_pypi and not any("+" in pin.value for pin in combination.pins if pin.name == "torch"):
            build = None  # it changes nothing
        key = digest(
            combination, build, self._catalog.settings.fingerprint, pythons.OWN, platform_name(), rules.rules()
        )
        with self._solving[key]:
            if key not in self._known:
                try:
                    self._known[key] = self._find(key, combination, build)
                except CannotRun as trouble:
                    self._known[key] = trouble
        known = self._known[key]
        if isinstance(known, CannotRun):
            raise CannotRun(known.verdict, known.reason)
        return known

    def _find(self, key: str, combination: Combination, build: Build | None) -> Lock:
        path = cache_dir() / "locks" / f"{key}.json"
        with suppress(OSError, msgspec.DecodeError, CannotRun):
            cached = msgspec.json.decode(path.read_bytes(), type=Lock)
            if pythons.inspect(cached.interpreter.path) == cached.interpreter:
                return cached
        if build is None and (shipped := shipped_lock(combination)):
            return shipped
        if combination.undatable:
            raise UsageError(NO_UPLOAD_TIMES)
        lock = solve(combination, build, self._catalog)
        if _stays(lock, combination, build):
            write_atomically(path, msgspec.json.encode(lock))
        return lock


def _stays(lock: Lock, combination: Combination, build: Build | None) -> bool:
    """Whether resolving again tomorrow would give the same."""
    from_torch_index = (
        build is not None and build.torch != NIGHTLY and not any(pin.source is Source.URL for pin in combination.pins)
    )
    moving = [origin for origin in lock.origins.values() if not (from_torch_index and ".whl" in origin)]
    return combination.as_of is not None and not moving


def _needs_kernels(job: Job) -> bool:
    return job.gpu is not None or not (job.target.header and flash_attn.NAME in job.target.header.without_kernels)


def _host_python(named: str | None) -> str:
    if named and not version(named):
        return named
    if found := shutil.which(f"python{named or 3}"):
        return found
    raise UsageError("`host` needs the interpreter that has the package: pass --python PATH")
