"""One command's whole work: its part of a plan, a budget's spare time, and the receipt."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.machine.paths import PUBLISHED
from gpumatrix.model.cell import Cell
from gpumatrix.model.digest import digest
from gpumatrix.model.job import Job, Plan
from gpumatrix.plan.builds import Devices, pinned_torch, place
from gpumatrix.plan.planner import Request
from gpumatrix.plan.releases import Catalog
from gpumatrix.results.receipts import Account, Receipt, Watched, account_of, write_receipt
from gpumatrix.results.store import Store, read_cells
from gpumatrix.run import flow
from gpumatrix.run.budget import has_passed, lacking_gpu_evidence
from gpumatrix.run.frozen import Frozen, entries_of, jobs_of
from gpumatrix.run.listener import Listener
from gpumatrix.run.shards import Entry, split
from gpumatrix.run.standing import Standing, is_watched


class Share(Struct, frozen=True, kw_only=True):
    """What falls to this command."""

    jobs: tuple[Job, ...]
    spare: tuple[Job, ...]
    build_from_source: bool
    receipt: Receipt
    shared: tuple[Watched, ...] = ()  # other shards have these too, so only `merge` can tell whether a GPU ran them


def spare_entries(standing: Standing, catalog: Catalog) -> tuple[Entry, ...]:
    return tuple(entry for matrix in standing.then for entry in entries_of(Request(matrix=matrix), catalog))


def whole(plan: Plan, standing: Standing, setup: flow.Setup, *, require_gpu: bool) -> Share:
    now = datetime.now(UTC)
    receipt = Receipt(
        plan=digest(now),
        frozen=False,
        shard=1,
        jobs=(len(plan.jobs),),
        started=now,
        require_gpu=require_gpu,
        watched=standing.watched,
    )
    spare = jobs_of(spare_entries(standing, setup.catalog), setup.devices) if has_spare_time(setup) else ()
    return Share(jobs=plan.jobs, spare=spare, build_from_source=standing.build_from_source, receipt=receipt)


def part(frozen: Frozen, shard: tuple[int, int], setup: flow.Setup, *, require_gpu: bool) -> Share:
    number, count = shard
    parts = split(frozen.entries, count)
    others = {pin for its in (*parts[: number - 1], *parts[number:]) for one in its for pin in one.job.combination.pins}
    spare = split(frozen.spare, count)[number - 1] if has_spare_time(setup) else ()
    return Share(
        jobs=jobs_of(parts[number - 1], setup.devices),
        spare=jobs_of(spare, setup.devices),
        build_from_source=frozen.build_from_source,
        receipt=Receipt(
            plan=frozen.name,
            frozen=frozen.made is not None,
            shard=number,
            jobs=tuple(map(len, parts)),
            started=datetime.now(UTC),
            require_gpu=require_gpu,
            watched=frozen.watched,
        ),
        shared=tuple(one for one in frozen.watched if any(is_watched(pin, one) for pin in others)),
    )


def run_share(share: Share, setup: flow.Setup, listener: Listener) -> tuple[list[Cell], Account]:
    receipt = share.receipt
    # A plain run needs none, unless the folder's newest receipt would pass for its own.
    is_wanted = receipt.watched or receipt.frozen or len(receipt.jobs) > 1 or (setup.results / "runs").exists()
    if is_wanted:
        write_receipt(receipt, Store(setup.results).folder)
    compiling = replace(setup, build_from_source=setup.build_from_source or share.build_from_source)
    cells = flow.run(Plan(_spread(share.jobs, setup)), compiling, listener)
    watched = tuple(one.seen_in(cells) for one in receipt.watched)
    if is_wanted:
        write_receipt(replace(receipt, finished=True, watched=watched), setup.results)
    own = tuple(seen for one, seen in zip(receipt.watched, watched, strict=True) if one not in share.shared)
    account = replace(account_of([receipt]), watched=own, missing=())
    return [*cells, *_fill_spare_time(share.spare, setup, listener)], account


def has_spare_time(setup: flow.Setup) -> bool:
    return setup.deadline is not None and bool(setup.devices.gpus)


def _fill_spare_time(jobs: Sequence[Job], setup: flow.Setup, listener: Listener) -> list[Cell]:
    if not jobs or has_passed(setup.deadline):
        return []
    earlier = (
        cell for cells in (setup.stored(), read_cells(filter(lambda one: one.exists(), [PUBLISHED]))) for cell in cells
    )
    lacking = lacking_gpu_evidence(jobs, earlier)
    listener.notice(f"Spare time goes to {len(lacking):,} jobs that lack GPU evidence.")
    cells: list[Cell] = []
    for _, its in groupby(lacking, pinned_torch):  # a torch at a time, or resolving them all would use the time up
        if not has_passed(setup.deadline):
            cells += flow.run(Plan(_spread(list(its), setup)), replace(setup, spare=True), listener)
    return cells


def _spread(jobs: Sequence[Job], setup: flow.Setup) -> tuple[Job, ...]:
    """Uses all of a cluster's kinds of GPU. A case keeps to its kind from night to night, to have a baseline."""
    if not setup.cluster:
        return tuple(jobs)

    def again(job: Job) -> Job:
        gpus = sorted(setup.devices.gpus, key=lambda gpu: digest(job.target.name, gpu.name))
        return place(Job(job.target, job.combination), pinned_torch(job), Devices(tuple(gpus), setup.devices.choice))

    return tuple(map(again, jobs))
