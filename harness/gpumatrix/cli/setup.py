"""The shared options -> a plan, and the setup to run it with."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from gpumatrix.cli.options import RunOptions
from gpumatrix.envs.budget import stated_budget
from gpumatrix.execute.task import Conditions
from gpumatrix.machine.gpus import find_gpus
from gpumatrix.machine.host import cores
from gpumatrix.machine.indexes import read_index_settings
from gpumatrix.machine.paths import LOCAL_RESULTS
from gpumatrix.model.errors import CannotRun, UsageError
from gpumatrix.model.job import Plan
from gpumatrix.model.words import DeviceChoice, Verdict
from gpumatrix.plan.builds import Devices
from gpumatrix.plan.options import grid_of
from gpumatrix.plan.planner import Request, make_plan
from gpumatrix.plan.releases import Catalog
from gpumatrix.plan.requirements import read_requirements
from gpumatrix.run import night
from gpumatrix.run.flow import Setup
from gpumatrix.run.frozen import Frozen, entries_of, read_frozen
from gpumatrix.run.standing import standing_of

if TYPE_CHECKING:
    from gpumatrix.run.cluster import Cluster

REASONS_SHOWN = 5


def setup_of(options: RunOptions, cluster: "Cluster | None" = None) -> Setup:
    if options.require_gpu and options.device is DeviceChoice.CPU:
        raise UsageError("--require-gpu and --device cpu contradict each other")
    if any("=" in name for name in options.pass_env or ()):
        raise UsageError("--pass-env takes a variable's name; set its value in the environment")
    for name in options.pass_env or ():
        if name not in os.environ:
            print(f"--pass-env {name}: it is not set here.", file=sys.stderr)
    stated_budget()  # a misspelt one is refused before anything runs
    gpus = () if options.device is DeviceChoice.CPU else tuple(cluster.gpus if cluster else find_gpus())
    if options.require_gpu and not gpus:
        here = "NVML shows no GPU on this machine, or CUDA_VISIBLE_DEVICES hides them"
        there = "no worker has a GPU that it was started with, as in `dask worker --resources GPU=1`"
        raise CannotRun(Verdict.SKIPPED, f"--require-gpu: {there if cluster else here}")
    return Setup(
        catalog=_catalog(options.bundle),
        devices=Devices(gpus, options.device),
        conditions=Conditions(os.getcwd(), options.context.obj or (), tuple(options.pass_env or ()), options.timeout),
        results=options.results or LOCAL_RESULTS,
        jobs=options.jobs or max(cores(), len(gpus)),
        force=options.force,
        isolation=options.isolation,
        build_from_source=options.build_from_source,
        cluster=cluster,
    )


def _catalog(bundle: Path | None) -> Catalog:
    if bundle is None:
        return Catalog(read_index_settings())
    from gpumatrix.envs.bundle import open_bundle

    return open_bundle(bundle)


def request_of(options: RunOptions) -> Request:
    grid = grid_of(
        requirements=[*(options.requirements or ()), *read_requirements(options.requirement_files or ())],
        over=options.over or (),
        overrides=options.overrides or (),
        python=options.python or (),
        cuda=options.cuda or (),
        built_for=options.built_for or (),
        as_of=options.as_of,
    )
    return Request(tuple(options.targets or ()), options.matrix, tuple(options.grid or ()), grid)


def plan_of(options: RunOptions, setup: Setup, *, reasons_shown: int | None = REASONS_SHOWN) -> Plan:
    plan = make_plan(request_of(options), setup.catalog, setup.devices)
    reasons = [f"Left out {one.target}: {one.reason}." for one in plan.left_out]
    shown = reasons[:reasons_shown]
    more = [f"And {len(reasons) - len(shown)} more; `gpumatrix plan` lists them."] if len(shown) < len(reasons) else []
    for line in (*plan.notices, *shown, *more):
        print(line, file=sys.stderr)
    return plan


def frozen_of(options: RunOptions, setup: Setup, *, with_spare: bool) -> Frozen:
    request = request_of(options)
    entries = entries_of(request, setup.catalog)
    standing = standing_of(request, [entry.job for entry in entries], setup.catalog)
    return Frozen(
        build_from_source=options.build_from_source or standing.build_from_source,
        watched=standing.watched,
        entries=entries,
        spare=night.spare_entries(standing, setup.catalog) if with_spare else (),
    )


def share_of(options: RunOptions, setup: Setup, frozen: Path | None, shard: tuple[int, int] | None) -> night.Share:
    if frozen:
        if request_of(options) != request_of(RunOptions(options.context)):
            raise UsageError("--plan says what to run; give targets, --matrix and versions to `gpumatrix plan` instead")
        return night.part(read_frozen(frozen), shard or (1, 1), setup, require_gpu=options.require_gpu)
    plan = plan_of(options, setup)
    if shard:
        own = frozen_of(options, setup, with_spare=night.has_spare_time(setup))
        return night.part(own, shard, setup, require_gpu=options.require_gpu)
    standing = standing_of(request_of(options), plan.jobs, setup.catalog)
    return night.whole(plan, standing, setup, require_gpu=options.require_gpu)
