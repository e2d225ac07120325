from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from gpumatrix.cli.options import Baseline, Json, RunOptions, with_run_options
from gpumatrix.model.errors import UsageError

if TYPE_CHECKING:
    from gpumatrix.run.flow import Prepared


@with_run_options
def plan(
    options: RunOptions,
    baseline: Baseline = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Show part I (from 1) of N.")] = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Freeze the plan there, for `run --plan`.")] = None,
    as_json: Json = False,
) -> None:
    """Show what `run` would do with the same options. Installs nothing."""
    from msgspec.structs import replace

    from gpumatrix.cli.output import print_json
    from gpumatrix.cli.progress import describe_combination, describe_downloads, shown_progress
    from gpumatrix.cli.setup import frozen_of, plan_of, request_of, setup_of
    from gpumatrix.report.wording import brief, counted
    from gpumatrix.run.flow import prepare
    from gpumatrix.run.frozen import informed, jobs_of, write_frozen
    from gpumatrix.run.shards import parse_shard, split
    from gpumatrix.run.standing import standing_of

    if output and shard:
        raise UsageError("--output freezes the whole plan; give --shard to `gpumatrix run --plan`")
    if baseline and not baseline.exists():
        raise UsageError(f"--baseline {baseline}: there is no such folder")
    setup = replace(setup_of(options), baseline=baseline)
    made = plan_of(options, setup, reasons_shown=None)
    if standing_of(request_of(options), made.jobs, setup.catalog).build_from_source:
        setup = replace(setup, build_from_source=True)
    if shard:
        number, count = parse_shard(shard)
        entries = split(frozen_of(options, setup, with_spare=False).entries, count)[number - 1]
        made = replace(made, jobs=jobs_of(entries, setup.devices))
    with shown_progress() as listener:
        prepared = prepare(made, setup, listener)
    if output:
        frozen = frozen_of(options, setup, with_spare=True)
        entries = list(informed(frozen.entries, [*prepared.answered, *prepared.pending], setup.stored()))
        write_frozen(replace(frozen, made=datetime.now(UTC), entries=tuple(entries)), output)
    rows = _rows(prepared)
    if as_json:
        print_json({"cells": rows, "left_out": made.left_out, "downloads": prepared.downloads})
        return
    by_case = defaultdict(list)
    for row in rows:
        by_case[row["case"]].append(row)
    for case, its in by_case.items():
        print(case)
        for row in its:
            known = {
                "python": row["python"],
                "cuda": row["cuda"],
                **row["combination"],
                "as of": row["as_of"],
                "on": row["device"],
            }
            where = describe_combination({name: value for name, value in known.items() if value})
            print(f"  {row['action']:<7} {where}" + (f"\n{'':<10}{brief(row['reason'])}" if row["reason"] else ""))
    environments = counted(len({work.lock.name for work in prepared.pending}), "environment")
    print(
        f"\n{len(prepared.pending)} to run in {environments}, {len(prepared.answered)} to reuse, "
        f"{len(prepared.refused)} cannot run."
    )
    print(describe_downloads(prepared.downloads))


def _rows(prepared: "Prepared") -> list[dict[str, Any]]:
    from gpumatrix.run.records import combination_of

    refused = [
        {name: getattr(cell, name) for name in ("case", "combination", "packages", "python", "cuda", "device", "as_of")}
        | {"action": cell.verdict.value, "reason": cell.error}
        for cell in prepared.refused
    ]
    locked = [
        {
            "case": work.job.target.name,
            "combination": combination_of(work.job, work.lock, work.lock.versions),
            "packages": work.lock.versions,
            "python": work.lock.interpreter.version,
            "cuda": work.job.build and work.job.build.cuda,
            "device": work.job.device,
            "as_of": work.lock.cut_off.as_of or "now",
            "action": action,
            "reason": work.job.note,
        }
        for action, works in (("run", prepared.pending), ("reuse", prepared.answered))
        for work in works
    ]
    return locked + refused
