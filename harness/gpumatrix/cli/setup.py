"""The shared options -> a plan, and the setup to run it with."""

import os
import sys
from pathlib import Path

from gpumatrix.cli.options import RunOptions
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
from gpumatrix.run.flow import Setup

REASONS_SHOWN = 5


def setup_of(options: RunOptions) -> Setup:
    if options.require_gpu and options.device is DeviceChoice.CPU:
        raise UsageError("--require-gpu and --device cpu contradict each other")
    if any("=" in name for name in options.pass_env or ()):
        raise UsageError("--pass-env takes a variable's name; set its value in the environment")
    gpus = () if options.device is DeviceChoice.CPU else tuple(find_gpus())
    if options.require_gpu and not gpus:
        raise CannotRun(
            Verdict.SKIPPED, "--require-gpu: NVML shows no GPU on this machine, or CUDA_VISIBLE_DEVICES hides them"
        )
    return Setup(
        catalog=_catalog(options.bundle),
        devices=Devices(gpus, options.device),
        conditions=Conditions(os.getcwd(), options.context.obj or (), tuple(options.pass_env or ()), options.timeout),
        results=options.results or LOCAL_RESULTS,
        jobs=options.jobs or max(cores(), len(gpus)),
        force=options.force,
        isolation=options.isolation,
        build_from_source=options.build_from_source,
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
