import shlex
import shutil
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from gpumatrix.cli.options import Json, RunOptions, with_run_options
from gpumatrix.model.errors import CannotRun, UsageError

if TYPE_CHECKING:
    from gpumatrix.bisect.flow import Answer


class Format(StrEnum):
    TERMINAL = "terminal"
    MARKDOWN = "markdown"


@with_run_options
def bisect(
    options: RunOptions,
    repo: Annotated[Path | None, Option(metavar="PATH", help="Go on through this clone's commits.")] = None,
    signature: Annotated[
        str | None, Option(metavar="REGEX", help="Only errors that match count; other failures are unknown.")
    ] = None,
    exhaustive: Annotated[bool, Option("--exhaustive", help="Run every release.")] = False,
    quick: Annotated[bool, Option("--quick", help="Only halve between the two ends.")] = False,
    yanked: Annotated[bool, Option("--yanked", help="Take in yanked releases.")] = False,
    format: Annotated[Format, Option(case_sensitive=False, help="`markdown` suits an issue.")] = Format.TERMINAL,
    as_json: Json = False,
) -> None:
    """Find the releases of --over at which a script's or a test's outcome changes.

    Probes the first and last release of every minor, then narrows each change to two neighbours.
    All probes share one date, which is now unless --as-of is given.

    Exit 0: searched, whatever was found. 2: bad usage or input. 3: incomplete.
    """
    from gpumatrix.bisect import flow
    from gpumatrix.bisect.clone import Clone
    from gpumatrix.bisect.question import question_of
    from gpumatrix.bisect.search import Strategy
    from gpumatrix.cli.output import print_json
    from gpumatrix.cli.probe_progress import ProbeProgress, tell
    from gpumatrix.cli.setup import request_of, setup_of
    from gpumatrix.report.bisection import blocks
    from gpumatrix.report.bisection.document import document_of
    from gpumatrix.report.bisection.words import blocks_of

    if exhaustive and quick:
        raise UsageError("--exhaustive and --quick contradict each other")
    strategy = Strategy.EXHAUSTIVE if exhaustive else Strategy.QUICK if quick else Strategy.MINORS
    try:
        setup = setup_of(options)
        question = question_of(request_of(options), options.over or (), setup.catalog, strategy, signature, yanked)
    except CannotRun:
        if as_json:
            print_json({"transitions": [], "cells": []})
        raise
    clone = Clone(repo) if repo else None
    if clone and clone.has_edits:
        tell(f"{repo} has edits that are not committed; only its commits are run.")
    tell(f"Searching {len(question.releases)} releases of {question.package}.")
    answer = flow.bisect(question, clone, setup, ProbeProgress(question.package))
    if as_json:
        print_json(document_of(answer))
    elif format is Format.MARKDOWN:
        print(blocks.as_markdown(blocks_of(answer, None)), end="")
    else:
        tell("")
        width = min(100, shutil.get_terminal_size().columns)
        print(blocks.as_text(blocks_of(answer, _shell_command(options, answer)), width), end="")
    raise Exit(0 if answer.is_complete else 3)


def _shell_command(options: RunOptions, answer: "Answer") -> str | None:
    from gpumatrix.plan.options import grid_of
    from gpumatrix.plan.requirements import read_requirements

    if not answer.rebuild:
        return None
    package = answer.question.package

    def without_own_pin(texts: list[str]) -> list[str]:
        return [text for text in texts if package not in grid_of(requirements=[text]).axes]

    # A second pin of the searched package would make an axis, so a file that has one is spelt out.
    listed = read_requirements(options.requirement_files or ())
    spelt_out = without_own_pin(listed) != listed
    given = {
        "--requirements": () if spelt_out else options.requirement_files,
        "--with": [*without_own_pin([*(listed if spelt_out else ()), *(options.requirements or ())]), *answer.rebuild],
        "--override": options.overrides,
        "--python": options.python,
        "--cuda": options.cuda,
        "--as-of": [answer.cells[-1].as_of],
    }
    words = [word for name, values in given.items() for value in values or () for word in (name, str(value))]
    return shlex.join(["gpumatrix", "shell", *(options.targets or ()), *words])
