"""For the commands that are about one environment."""

from msgspec.structs import replace

from gpumatrix.cli.options import RunOptions
from gpumatrix.cli.progress import describe_combination
from gpumatrix.cli.setup import plan_of
from gpumatrix.model.errors import CannotRun, UsageError
from gpumatrix.model.job import Plan
from gpumatrix.model.words import Verdict
from gpumatrix.run import flow
from gpumatrix.run.listener import Listener
from gpumatrix.run.records import Work, combination_of

CHOICES_SHOWN = 6


def one_combination(options: RunOptions, setup: flow.Setup) -> Plan:
    if not options.targets:
        raise UsageError("name a case or a file, and its versions, as in: repro.py --with torch==2.4.1")
    plan = plan_of(options, setup)
    choices = list({describe_combination(combination_of(job, None, {})): None for job in plan.jobs})
    if len(choices) > 1:
        shown = "".join(f"\n  {one}" for one in choices[:CHOICES_SHOWN]) + "\n  ..." * (len(choices) > CHOICES_SHOWN)
        raise UsageError(f"this names {len(choices)} combinations; pick one with --with, --python or --cuda:{shown}")
    if not choices:
        raise CannotRun(Verdict.SKIPPED, "the combination is outside what the target allows")
    return plan


def one_lock(options: RunOptions, setup: flow.Setup) -> Work:
    prepared = flow.prepare(one_combination(options, setup), replace(setup, force=True), Listener())
    for cell in prepared.refused:
        raise CannotRun(cell.verdict, f"{cell.target} is {cell.verdict}: {cell.error}")
    if len({work.lock.name for work in prepared.pending}) > 1:
        raise UsageError("these targets have different environments; name one of them")
    return prepared.pending[0]
