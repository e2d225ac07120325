import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from gpumatrix.cli.options import Baseline, Json, RunOptions, with_run_options
from gpumatrix.model.errors import CannotRun, UsageError

if TYPE_CHECKING:
    from gpumatrix.run.cluster import Cluster


@with_run_options
def run(
    options: RunOptions,
    baseline: Baseline = None,
    budget: Annotated[
        str | None, Option(metavar="TIME", help="Run the most informative cells first, and stop in time: 2h, 90m.")
    ] = None,
    frozen: Annotated[
        Path | None, Option("--plan", metavar="FILE", help="Run the plan that `gpumatrix plan --output` wrote.")
    ] = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Run part I (from 1) of N.")] = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")] = None,
    as_json: Json = False,
) -> None:
    """Run cases on a matrix of versions and print the table.

    Exit 0: measured, nothing unexpected (a known bug reproducing is expected). 1: an unexpected failure; with
    --baseline, only a confirmed change from pass to failure. 2: bad usage or input. 3: incomplete.
    """
    from msgspec.structs import replace

    from gpumatrix.cli.output import print_json, print_tables
    from gpumatrix.cli.progress import shown_progress
    from gpumatrix.cli.setup import setup_of, share_of
    from gpumatrix.report.changes import Comparison, changes_object, coverage_object, print_changes, shortfalls
    from gpumatrix.report.json import cells_object
    from gpumatrix.results.diff import LEFT_FOR_LATER, compare, exit_code
    from gpumatrix.results.store import read_cells
    from gpumatrix.run import flow
    from gpumatrix.run.budget import deadline_of
    from gpumatrix.run.night import run_share
    from gpumatrix.run.shards import parse_shard

    deadline = None if budget is None else deadline_of(budget)
    which = None if shard is None else parse_shard(shard)
    earlier = list(read_cells([baseline])) if baseline else None  # now, since this run may add to that very folder
    try:
        with _connected(cluster, options) as workers:
            setup = replace(setup_of(options, workers), baseline=baseline, deadline=deadline)
            share = share_of(options, setup, frozen, which)
            with shown_progress() as listener:
                cells, account = run_share(share, setup, listener)
    except CannotRun:
        if as_json:
            print_json(cells_object([]))
        raise
    planned = [cell for cell in cells if not cell.spare]
    diff = None if earlier is None else compare(earlier, planned, lists_missing=False)
    comparison = diff and Comparison(diff, planned, account)
    if as_json:
        changes = changes_object(comparison) if comparison else {"coverage": coverage_object(planned, account)}
        print_json(cells_object(cells) | changes)
    else:
        print_tables(cells)
        if comparison:
            print()
            print_changes(comparison)
    left = sum(cell.error == LEFT_FOR_LATER for cell in cells)
    for line in [f"The budget ran out: {left:,} left for the next run."] * bool(left) + shortfalls(account):
        print(line, file=sys.stderr)
    code = exit_code(planned, account, diff) if diff else flow.exit_code(planned) or 3 * bool(account.gaps)
    is_idle = not share.jobs and any(share.receipt.jobs) and len(share.receipt.jobs) > 1  # more shards than work
    raise Exit(0 if is_idle else code)


def _connected(address: str | None, options: RunOptions) -> "AbstractContextManager[Cluster | None]":
    if address is None:
        return nullcontext()
    if options.bundle:
        raise UsageError("--bundle is a folder of this machine, which the workers of --cluster do not see")
    try:
        from gpumatrix.run.cluster import connect
    except ModuleNotFoundError:
        raise UsageError("--cluster needs Dask: pip install 'gpumatrix[cluster]'") from None
    return connect(address, options.jobs)
