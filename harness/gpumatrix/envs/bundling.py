"""Making a bundle: every job's lock, as the target would get it, and the wheels that the target lacks."""

import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import requires
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gpumatrix.envs.bundle import MANIFEST, WHEELS, Entry, Manifest, entry_for
from gpumatrix.envs.locker import Locker
from gpumatrix.envs.resolver import Question, resolve
from gpumatrix.envs.uv import UvFailed
from gpumatrix.envs.wheelhouse import Wheelhouse
from gpumatrix.machine.elsewhere import Elsewhere, as_if_on
from gpumatrix.machine.host import cores, platform_name
from gpumatrix.machine.paths import PACKAGE
from gpumatrix.model.errors import CannotRun, UsageError, as_refusal
from gpumatrix.model.job import Job
from gpumatrix.model.lock import CutOff, Interpreter, Lock, Locked
from gpumatrix.model.names import requirement, within
from gpumatrix.model.words import Verdict
from gpumatrix.plan.builds import Devices
from gpumatrix.plan.planner import Request, make_plan
from gpumatrix.plan.releases import Catalog

LAUNCHER = "gpumatrix"


class Order(msgspec.Struct, frozen=True, kw_only=True):
    request: Request
    arguments: str
    machine: Elsewhere
    devices: Sequence[Devices]  # each that the target may turn out to have
    with_harness: bool
    may_compile: bool


def make_bundle(order: Order, catalog: Catalog, output: Path) -> Manifest:
    """`output` appears whole or not at all."""
    if output.exists() and not (
        output.is_dir() and {one.name for one in output.iterdir()} <= {MANIFEST, WHEELS, LAUNCHER}
    ):
        raise UsageError(f"{output} is there already and is not a bundle; name a new or empty folder")
    output.parent.mkdir(parents=True, exist_ok=True)
    with as_if_on(order.machine), tempfile.TemporaryDirectory(dir=output.parent, prefix=".bundle-") as scratch:
        folder = Path(scratch, "bundle")
        (folder / WHEELS).mkdir(parents=True)
        entries = _entries(order, catalog)
        if not any(entry.lock for entry in entries):
            reasons = [entry.refusal.reason for entry in entries if entry.refusal] or ["the plan is empty"]
            raise CannotRun(Verdict.SKIPPED, f"nothing in the plan can run on the target: {reasons[0]}")
        harness = _harness_lock(order.machine) if order.with_harness else None
        house = Wheelhouse(folder / WHEELS, order.machine.python, catalog.settings)
        locks = [one for entry in entries if entry.lock for one in (entry.lock, entry.lock.builder) if one]
        packed = partial(_packed, wheels=_gather([*locks, *filter(None, [harness])], house, order.machine), to=folder)
        manifest = Manifest(
            arguments=order.arguments,
            python=order.machine.python,
            platform=platform_name(),
            listings={  # addresses are of no use there, and may be private
                name: replace(listing, releases=tuple(replace(one, sdist=None) for one in listing.releases))
                for name, listing in catalog.given.items()
            },
            entries=[replace(entry, lock=entry.lock and packed(entry.lock)) for entry in entries],
            harness=[one.location for one in packed(harness).packages.values() if one.location] if harness else [],
        )
        if harness:
            manifest.harness.append(house.add_gpumatrix().name)
            shutil.copyfile(PACKAGE / "cli/launcher.py", folder / LAUNCHER)
            (folder / LAUNCHER).chmod(0o755)
        (folder / MANIFEST).write_bytes(msgspec.json.encode(manifest))
        for wheel in folder.rglob("*.whl"):
            wheel.chmod(0o644)  # a container may run as another user
        shutil.rmtree(output, ignore_errors=True)
        folder.rename(output)
    return manifest


def _entries(order: Order, catalog: Catalog) -> list[Entry]:
    entries: dict[object, Entry] = {}
    for devices in order.devices:
        locker = Locker(catalog, devices, may_compile=order.may_compile)
        jobs = [job for job in make_plan(order.request, catalog, devices).jobs if not job.refusal]
        with ThreadPoolExecutor(cores() + 2) as pool:
            entries |= {(one.key, one.as_of, one.variant): one for one in pool.map(partial(_entry, locker), jobs)}
    return list(entries.values())


def _entry(locker: Locker, job: Job) -> Entry:
    try:
        job = locker.settle(job)
        if job.refusal:
            return replace(entry_for(job), refusal=job.refusal)
        return replace(entry_for(job), lock=locker.lock(job))
    except CannotRun as trouble:
        if trouble.verdict is Verdict.ABORTED:
            raise
        return replace(entry_for(job), refusal=as_refusal(trouble))


def _harness_lock(machine: Elsewhere) -> Lock:
    """gpumatrix's own requirements, in the versions that the target has wherever those will do."""
    needs = [needed for needed in map(requirement, requires("gpumatrix") or ()) if not needed.marker]
    there = machine.installed
    lacking = [one for one in needs if one.name not in there or not within(there[one.name], one.specifier)]
    question = Question(tuple(map(str, lacking)), CutOff(), preferred=tuple(there.items()))
    try:
        packages = resolve(question, machine.python).packages
    except UvFailed as failure:
        raise CannotRun(Verdict.ABORTED, f"for gpumatrix itself: {failure.explained(resolving=True)}") from None
    return Lock(Interpreter("", machine.python, ""), platform_name(), packages, CutOff())


def _gather(locks: Iterable[Lock], house: Wheelhouse, machine: Elsewhere) -> dict[tuple[str, Locked], Path]:
    wanted = {
        (name, replace(package, size=None)): lock
        for lock in locks
        for name, package in lock.packages.items()
        if not _is_there(name, lock, machine)
    }
    with ThreadPoolExecutor(4) as pool:
        return dict(zip(wanted, pool.map(house.add, [name for name, _ in wanted], wanted.values()), strict=True))


def _is_there(name: str, lock: Lock, machine: Elsewhere) -> bool:
    package = lock.packages[name]
    if name.startswith("nvidia-") and "torch" in lock.packages and not _is_there("torch", lock, machine):
        return False  # torch finds these libraries beside itself
    version_says_all = not package.origin or "+" in package.version
    return bool(package.borrowed) or (version_says_all and machine.installed.get(name) == package.version)


def _packed(lock: Lock, wheels: Mapping[tuple[str, Locked], Path], to: Path) -> Lock:
    """What has no wheel among `wheels` is the target's own."""
    packages = {}
    for name, package in lock.packages.items():
        if wheel := wheels.get((name, replace(package, size=None))):
            packages[name] = Locked(
                package.version, str(wheel.relative_to(to / WHEELS)), package.origin, wheel.stat().st_size
            )
        else:
            packages[name] = Locked(package.version, borrowed=(name,))
    cut_off = CutOff(lock.cut_off.as_of or datetime.now(UTC).date(), enforced=False)
    builder = lock.builder and _packed(lock.builder, wheels, to)
    return replace(lock, packages=packages, cut_off=cut_off, find_links=(), builder=builder)
