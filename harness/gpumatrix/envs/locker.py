"""A job -> its lock: from this run, from the cache, from the shipped locks, or from uv."""

import threading
from collections import defaultdict
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from gpumatrix.envs import flash_attn, host, pythons, rules
from gpumatrix.envs.bundle import Bundle
from gpumatrix.envs.shipped import shipped_lock
from gpumatrix.envs.solve import NO_UPLOAD_TIMES, solve
from gpumatrix.machine.elsewhere import elsewhere
from gpumatrix.machine.host import platform_name
from gpumatrix.machine.paths import cache_dir, write_atomically
from gpumatrix.model.digest import digest
from gpumatrix.model.errors import CannotRun, UsageError
from gpumatrix.model.job import Build, Combination, Job, Pin, Refusal, Source
from gpumatrix.model.lock import Lock
from gpumatrix.model.words import Verdict
from gpumatrix.plan.builds import NIGHTLY, Devices, off_the_gpu, pinned_torch, place
from gpumatrix.plan.combine import GRACE
from gpumatrix.plan.releases import Catalog
from gpumatrix.plan.values import expand


class Locker:
    def __init__(self, catalog: Catalog, devices: Devices, *, may_compile: bool = False) -> None:
        self._catalog, self._devices, self._may_compile = catalog, devices, may_compile
        self._bundle = catalog if isinstance(catalog, Bundle) else None
        self._known: dict[str, Lock | CannotRun] = {}
        self._solving: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def settle(self, job: Job) -> Job:
        """Places a job whose torch is not pinned, once a lock has said which torch it gets."""
        if pinned_torch(job):
            return job
        lock = self._bundle.lock(job, any_build=True) if self._bundle else self._resolved(self.to_resolve(job), None)
        torch = lock.packages.get("torch")
        if torch is None:
            needs_gpu = job.target.header and job.target.header.gpu_need
            return job if needs_gpu else replace(job, gpu=None)
        if job.combination.pin("torch"):
            return self._with_own_torch(job, lock)
        return place(job, torch.version.partition("+")[0], self._devices)

    def lock(self, job: Job) -> Lock:
        if self._bundle:
            return self._bundle.lock(job)
        lock = self._resolved(self.to_resolve(job), job.build)
        if release := flash_attn.wanted_release(job.combination, self._catalog):
            if flash_attn.needs_kernels(job):
                wheel = flash_attn.with_kernels(release, job, lock, self._catalog, may_compile=self._may_compile)
            else:
                wheel = flash_attn.python_only(release, self._catalog)
            lock = replace(lock, packages=lock.packages | {flash_attn.NAME: wheel})
        if alone := self.to_build_with(job):
            lock = replace(lock, builder=self._resolved(replace(alone, python=lock.interpreter.path or None), None))
        return lock

    def to_resolve(self, job: Job) -> Combination:
        """What uv is asked about."""
        combination = replace(job.combination, cuda=None, built_for=None)
        if any(pin.source is Source.HOST for pin in combination.pins) and not elsewhere():
            combination = replace(combination, python=host.host_python(combination.python))
        if release := flash_attn.wanted_release(combination, self._catalog):
            combination = flash_attn.set_aside(combination, release, needs_wheel=flash_attn.needs_kernels(job))
        return combination

    def to_build_with(self, job: Job) -> Combination | None:
        """The other torch, for a case that builds its own extension."""
        release, header = job.combination.built_for, job.target.header
        if not (release and header and header.builds_extension) or release == pinned_torch(job):
            return None
        [torch] = expand("torch", [Pin("torch", release)], self._catalog, ())
        as_of = torch.released + GRACE if torch.released else None
        return Combination((torch,), as_of=as_of, undatable=job.combination.undatable)

    def _with_own_torch(self, job: Job, lock: Lock) -> Job:
        """A host's torch, or one from a URL, is the build that it is. Only the host's can be asked."""
        if not (job.gpu or job.combination.cuda):
            return job
        asked = host.host_torch(lock.interpreter) if lock.packages["torch"].borrowed and not elsewhere() else None
        cuda = (asked.cuda or "cpu") if asked else flash_attn.cuda_of(lock)
        if cuda and job.combination.cuda not in (None, cuda):
            reason = f"the torch that was named is the {cuda} build, not {job.combination.cuda}"
            return replace(job, refusal=Refusal(Verdict.SKIPPED, reason))
        if job.gpu and (cuda == "cpu" or (asked and not asked.sees_gpu)):
            return off_the_gpu(job, f"this torch ({cuda} build) cannot use the GPU", self._devices)
        return job

    def _resolved(self, combination: Combination, build: Build | None) -> Lock:
        if build and build.from_pypi and not any("+" in pin.value for pin in combination.pins if pin.name == "torch"):
            build = None  # it changes nothing
        where = (self._catalog.settings.fingerprint, pythons.OWN, platform_name(), elsewhere())
        key = digest(combination, build, where, rules.rules())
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
        dated_index = not (combination.undatable or self._lacks_dates(combination))
        shipped = shipped_lock(combination, dated_index=dated_index)
        if shipped and build is None:
            return shipped
        if shipped and not dated_index:  # another build differs only in what torch itself pins
            kept = tuple(shipped.versions.items())
            like = replace(combination, preferred=kept, as_of=None, python=shipped.interpreter.path or None)
            return replace(solve(like, build, self._catalog), cut_off=shipped.cut_off)
        if combination.undatable:
            raise UsageError(NO_UPLOAD_TIMES)
        lock = solve(combination, build, self._catalog)
        if _stays(lock, combination, build):
            write_atomically(path, msgspec.json.encode(lock))
        return lock

    def _lacks_dates(self, combination: Combination) -> bool:
        """A date that the matrix states needs no upload times to work out, but still needs them to enforce."""
        undated = [pin.name for pin in combination.pins if pin.source is Source.RELEASE and not pin.released]
        return bool(combination.as_of) and any(self._catalog.listing(name).lacks_dates for name in undated)


def _stays(lock: Lock, combination: Combination, build: Build | None) -> bool:
    """Whether resolving again tomorrow would give the same."""
    from_torch_index = (
        build is not None and build.torch != NIGHTLY and not any(pin.source is Source.URL for pin in combination.pins)
    )
    moving = [origin for origin in lock.origins.values() if not (from_torch_index and ".whl" in origin)]
    return combination.as_of is not None and not moving and not elsewhere()
