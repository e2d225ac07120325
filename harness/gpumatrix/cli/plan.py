from collections import defaultdict
from typing import TYPE_CHECKING, Any

from gpumatrix.cli.options import Json, RunOptions, with_run_options

if TYPE_CHECKING:
    from gpumatrix.run.flow import Prepared


@with_run_options
def plan(options: RunOptions, as_json: Json = False) -> None:
    """Show what `run` would do with the same options. Installs nothing."""
    from gpumatrix.cli.output import print_json
    from gpumatrix.cli.progress import describe_combination, describe_downloads, shown_progress
    from gpumatrix.cli.setup import plan_of, setup_of
    from gpumatrix.report.wording import brief, counted
    from gpumatrix.run.flow import prepare

    setup = setup_of(options)
    made = plan_of(options, setup, reasons_shown=None)
    with shown_progress() as listener:
        prepared = prepare(made, setup, listener)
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
