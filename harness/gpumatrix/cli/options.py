"""The options that say what to run and how, declared once for every command that plans."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from gpumatrix.model.words import DeviceChoice, Isolation

Json = Annotated[bool, Option("--json", help="Print one JSON object instead of tables.")]
ResultsToRead = Annotated[
    list[Path] | None,
    Option("--results", metavar="DIR", help="Results to read; several are merged. [default: the local ones]"),
]

Baseline = Annotated[
    Path | None, Option(metavar="DIR", help="Earlier results: reuse them, and judge by what has changed since.")
]


def _repeatable(name: str, metavar: str, help: str) -> Any:
    return Option(name, metavar=metavar, help=help, show_default=False)


@dataclass(frozen=True)
class RunOptions:
    context: Context
    targets: Annotated[
        list[str] | None,
        Argument(
            metavar="[TARGET]... [-- ARGS]",
            help="Cases' names, globs, files or folders. ARGS go to the script or to pytest.",
        ),
    ] = None
    matrix: Annotated[
        str | None, Option(metavar="NAME_OR_FILE", help="The matrix; `default` unless --with or --over is given.")
    ] = None
    grid: Annotated[list[str] | None, _repeatable("--grid", "NAME", "Only this grid of the matrix.")] = None
    requirements: Annotated[
        list[str] | None,
        _repeatable("--with", "REQ", "Add to every combination. Several exact pins of one package make an axis."),
    ] = None
    requirement_files: Annotated[
        list[Path] | None, _repeatable("--requirements", "FILE", "Like --with, for each line of a requirements file.")
    ] = None
    over: Annotated[list[str] | None, _repeatable("--over", "REQ", "An axis of every release in a range.")] = None
    overrides: Annotated[
        list[str] | None, _repeatable("--override", "REQ", "Force a version past other packages' bounds.")
    ] = None
    python: Annotated[list[str] | None, _repeatable("--python", "V", "A Python version, or an interpreter's path.")] = (
        None
    )
    cuda: Annotated[list[str] | None, _repeatable("--cuda", "V", "torch's build: 11.8, 12.4, ... or cpu.")] = None
    built_for: Annotated[
        list[str] | None, _repeatable("--built-for", "V", "Take extensions built for this torch release.")
    ] = None
    as_of: Annotated[
        str | None,
        Option(
            metavar="DATE",
            help="Resolve what is not pinned as of this date, or `now`. [default: the newest pin's, plus 7 days]",
        ),
    ] = None
    build_from_source: Annotated[
        bool, Option("--build-from-source", help="Compile flash-attn where no wheel exists.")
    ] = False
    bundle: Annotated[Path | None, Option(metavar="DIR", help="Install from this bundle, with no network.")] = None
    device: Annotated[DeviceChoice, Option(case_sensitive=False, help="Where cells run.")] = DeviceChoice.AUTO
    require_gpu: Annotated[bool, Option("--require-gpu", help="Exit 3 at once if there is no GPU.")] = False
    pass_env: Annotated[
        list[str] | None, _repeatable("--pass-env", "NAME", "Hand this environment variable to cases.")
    ] = None
    results: Annotated[
        Path | None, Option(metavar="DIR", help="Where results are kept. [default: .gpumatrix/results]")
    ] = None
    force: Annotated[bool, Option("--force", help="Reuse no result.")] = False
    isolation: Annotated[
        Isolation, Option(case_sensitive=False, help="`fresh` starts a new interpreter for each cell.")
    ] = Isolation.FORK
    jobs: Annotated[
        int | None, Option("--jobs", "-j", min=1, metavar="N", help="Cells at once. [default: one for each core]")
    ] = None
    timeout: Annotated[
        float | None, Option(min=0.001, metavar="SECONDS", help="Limit for each cell. [default: 300]")
    ] = None


def with_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer each field of RunOptions as a parameter, and hands them to `command` as its first."""
    shared = list(inspect.signature(RunOptions).parameters.values())
    own = list(inspect.signature(command).parameters.values())[1:]
    parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in (*shared, *own)]

    @functools.wraps(command)
    def call(**given: Any) -> None:
        command(RunOptions(**{field.name: given.pop(field.name) for field in fields(RunOptions)}), **given)

    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call
