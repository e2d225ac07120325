import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from gpumatrix.cli.explain import Evidence
from gpumatrix.cli.options import Json
from gpumatrix.model.errors import UsageError, did_you_mean
from gpumatrix.model.words import RAN, Verdict

if TYPE_CHECKING:
    from gpumatrix.advise.check import Checked
    from gpumatrix.advise.knowledge import Knowledge


def check(
    file: Annotated[
        Path | None,
        Argument(
            metavar="[FILE]", help="A requirements file, pylock.toml or uv.lock. [default: the active environment]"
        ),
    ] = None,
    python: Annotated[Path | None, Option(metavar="PATH", help="Another environment, or its interpreter.")] = None,
    strict: Annotated[bool, Option("--strict", help="Also exit 1 for bugs that need a particular feature.")] = False,
    run: Annotated[bool, Option("--run", help="Run the corpus in the environment, without changing it.")] = False,
    cases: Annotated[
        list[str] | None, Option("--case", metavar="NAME", help="With --run: only this case.", show_default=False)
    ] = None,
    results: Evidence = None,
    as_json: Json = False,
) -> None:
    """List the known failures that apply to an environment or a requirements file.

    Exit 1: the stack itself is broken (import, ABI, GPU architecture, a health check). 2: bad usage or input.
    3: --run was incomplete.
    """
    import msgspec

    from gpumatrix.advise.check import check_pinned
    from gpumatrix.advise.check_text import checked_text
    from gpumatrix.advise.knowledge import load_knowledge
    from gpumatrix.advise.pinned import read_pinned
    from gpumatrix.cli.output import print_json
    from gpumatrix.report.json import cell_object

    if file and (python or run):
        raise UsageError("--python and --run need an installed environment; give them without a file")
    if cases and not run:
        raise UsageError("--case chooses what --run runs; give both")
    knowledge = load_knowledge(results or ())
    if file:
        checked = check_pinned(str(file), read_pinned(file), knowledge)
    else:
        checked = _check_environment(python, knowledge, cases or [], run=run)
    if as_json:
        cells = [cell_object(cell) for cell in checked.cells]
        print_json({**msgspec.structs.asdict(checked), "cells": cells, "broken": checked.is_broken})
    else:
        print(checked_text(checked, strict=strict))
    if checked.is_broken or (strict and checked.matches):
        raise Exit(1)
    verdicts = {cell.verdict for cell in checked.cells}
    raise Exit(3 if run and (Verdict.ABORTED in verdicts or not verdicts & RAN) else 0)


def _check_environment(python: Path | None, knowledge: "Knowledge", names: list[str], *, run: bool) -> "Checked":
    from gpumatrix.advise.check import check_live, runnable, with_run
    from gpumatrix.advise.live import find_python, gpu_fit, look_at
    from gpumatrix.machine.gpus import find_gpus

    known = [case.name for case in knowledge.cases]
    if unknown := next((name for name in names if name not in known), None):
        raise UsageError(f"--case: no case is called {unknown!r}.{did_you_mean(unknown, known)}")
    live, gpus = look_at(find_python(python)), find_gpus()
    if "torch" not in live.inventory.versions:
        print(f"{live.python} has no torch. To check another environment, give --python PATH.", file=sys.stderr)
    checked = check_live(live, gpus, knowledge)
    if not run:
        return checked

    from gpumatrix.advise.in_place import run_in_place
    from gpumatrix.cli.progress import shown_progress

    wanted = [case for case in knowledge.cases if case.name in names or not names]
    cases = runnable(wanted, live.versions)
    for case in wanted:
        if names and case not in cases:
            print(f"Left out {case.name}: it needs {', '.join(case.dependencies)}.", file=sys.stderr)
    fits = {gpu.name for gpu, problem in gpu_fit(live.build, gpus) if not problem} if live.build else set()
    with shown_progress() as listener:
        cells = run_in_place(cases, live, [gpu for gpu in gpus if gpu.name in fits], listener)
    return with_run(checked, cells, knowledge)
