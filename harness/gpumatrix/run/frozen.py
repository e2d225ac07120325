"""A plan that one machine makes and others run: its releases are chosen, its devices are not."""

import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.machine.paths import CASES, write_atomically
from gpumatrix.model.cell import Cell
from gpumatrix.model.digest import digest
from gpumatrix.model.errors import UsageError
from gpumatrix.model.job import Gpu, Job, Pin, Source
from gpumatrix.model.target import Target
from gpumatrix.model.words import REUSABLE, DeviceChoice
from gpumatrix.plan import toml
from gpumatrix.plan.builds import Devices, pinned_torch, place
from gpumatrix.plan.headers import read_target
from gpumatrix.plan.planner import Request, make_plan
from gpumatrix.plan.releases import Catalog
from gpumatrix.results.receipts import Watched
from gpumatrix.run.records import Work
from gpumatrix.run.shards import JOB_SECONDS, Entry

_SOME_GPU = Devices((Gpu("", "", 0, 0, "0"),))  # keeps the grids that run only on a GPU in the plan


class Frozen(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    made: datetime | None = None  # None where each shard makes it for itself
    build_from_source: bool
    watched: tuple[Watched, ...]
    entries: tuple[Entry, ...]
    spare: tuple[Entry, ...] = ()

    @property
    def name(self) -> str:
        return digest(self.made, self.watched, self.entries)


def entries_of(request: Request, catalog: Catalog) -> tuple[Entry, ...]:
    """The same on every machine that has the same files and sees the same releases."""
    anywhere = {Job(job.target, job.combination): job for job in make_plan(request, catalog, Devices()).jobs}
    entries = []
    for placed in make_plan(request, catalog, _SOME_GPU).jobs:
        job = Job(placed.target, placed.combination)
        build = (anywhere.get(job) or place(job, pinned_torch(job), Devices())).build
        name = f"{build.torch} {build.cuda}" if build else None
        entries.append(Entry(replace(job, target=_portable(job.target)), name, only_on_gpu=job not in anywhere))
    return tuple(entries)


def informed(entries: Iterable[Entry], works: Sequence[Work], earlier: Iterable[Cell]) -> tuple[Entry, ...]:
    """With each branch held at its commit, and with the time that each job is likely to take."""
    locks = {(work.job.target.name, work.job.combination): work.lock for work in works}
    commits = {
        pin.value: work.lock.packages[pin.name].location
        for work in works
        for pin in work.job.combination.pins
        if pin.source is Source.URL and work.lock.origins.get(pin.name, "").startswith("commit")
    }
    took: dict[str, dict[str | None, float]] = {}
    answered = set()
    for cell in earlier:
        if cell.verdict in REUSABLE:
            took.setdefault(cell.target, {})[cell.test] = cell.seconds
            answered.add(digest(cell.target, cell.source_hash, cell.packages, cell.origins))

    def held(pin: Pin) -> Pin:
        return replace(pin, value=commits.get(pin.value) or pin.value)

    def inform(entry: Entry) -> Entry:
        target, combination = entry.job.target, entry.job.combination
        lock = locks.get((target.name, combination))
        is_answered = lock and digest(target.name, target.source_hash, lock.versions, lock.origins) in answered
        seconds = 0 if is_answered else round(sum(took.get(target.name, {}).values()), 1) or JOB_SECONDS
        return replace(
            entry, job=Job(target, replace(combination, pins=tuple(map(held, combination.pins)))), seconds=seconds
        )

    return tuple(map(inform, entries))


def jobs_of(entries: Iterable[Entry], devices: Devices) -> tuple[Job, ...]:
    """On this machine's files and devices."""
    has_gpu = devices.gpus and devices.choice is not DeviceChoice.CPU
    here = cache(_here)
    jobs = (replace(one.job, target=here(one.job.target)) for one in entries if has_gpu or not one.only_on_gpu)
    return tuple(place(job, pinned_torch(job), devices) for job in jobs)


def write_frozen(frozen: Frozen, path: Path) -> None:
    try:
        write_atomically(path, msgspec.json.encode(frozen) + b"\n")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def read_frozen(path: Path) -> Frozen:
    try:
        return msgspec.json.decode(toml.read_text(path), type=Frozen)
    except msgspec.DecodeError as error:
        raise UsageError(
            f"{path}: not a plan ({error}); make it with this version's `gpumatrix plan --output`"
        ) from None


def _portable(target: Target) -> Target:
    return replace(target, path=os.path.relpath(target.path, CASES if target.in_corpus else os.getcwd()))


def _here(target: Target) -> Target:
    path = Path(os.path.abspath(CASES / target.path if target.in_corpus else target.path))
    if (
        not path.is_file()
        or read_target(path, target.name, in_corpus=target.in_corpus).source_hash != target.source_hash
    ):
        raise UsageError(
            f"{target.path} is missing, or has changed since the plan was made; run it in the same checkout"
        )
    return replace(target, path=str(path))
