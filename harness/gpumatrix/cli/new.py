import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gpumatrix.cli.options import RunOptions, with_run_options
from gpumatrix.model.errors import CannotRun, UsageError
from gpumatrix.model.words import RAN, Kind, Verdict

if TYPE_CHECKING:
    from gpumatrix.model.cell import Cell
    from gpumatrix.model.job import Job


@with_run_options
def new(
    options: RunOptions,
    source: Annotated[Path, Option("--from", metavar="FILE", help="The script or test file that fails.")],
    report: Annotated[str, Option(metavar="URL", help="The public report.")],
    kind: Annotated[Kind, Option(case_sensitive=False, help="What sort of report it is.")] = Kind.BUG,
    output: Annotated[Path | None, Option(metavar="DIR", help="Where to write it. [default: cases/LIBRARY]")] = None,
) -> None:
    """Turn a failing script into a case: gpumatrix new NAME --from repro.py --report URL --with lib==1.2.

    Give the versions on which it fails. The signature is taken from that failure, and the new case is kept only if it
    reproduces there.
    """
    from gpumatrix.bisect import draft
    from gpumatrix.plan import toml

    name = _name(options.targets or [])
    if not re.fullmatch(r"https?://\S+", report):
        raise UsageError(f"--report {report!r} is not the address of a public report")
    if not source.is_file():
        raise UsageError(f"--from {source}: there is no such file")
    job, cells = _run(options, source)
    failure = _failure(cells, source)
    dependencies = _dependencies(job)
    header = draft.header_of(job.target, dependencies, failure, report, kind)
    body = draft.body_of(toml.read_text(source), job.target, name, options.context.obj or ())
    path = (output or Path("cases", _library(draft.library_frames(failure), job))) / f"{name}.py"
    if path.exists():
        raise UsageError(f"{path} exists already; choose another name")
    new_folders = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(header + body, "utf-8")
    if job.target.is_script:
        options.context.obj = ()  # they are in the case now, and pytest would not know them
    try:
        _check(_run(options, path)[1], source)
    except BaseException:
        path.unlink()
        with suppress(OSError):
            for folder in new_folders:
                folder.rmdir()
        raise
    print(f"Wrote {path}. It reproduces with the signature:\n    {draft.signature_of(failure).message}")
    print(f"Give it a one-line docstring, and find its range with:\n    gpumatrix bisect {path} --over ...")


def _name(words: list[str]) -> str:
    from gpumatrix.plan.targets import corpus

    name = words[0].removesuffix(".py").replace("-", "_").lower() if len(words) == 1 else ""
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise UsageError("give the case one name of letters, digits and underscores, as in: gpumatrix new llama_mask")
    if name in {case.name for case in corpus()}:
        raise UsageError(f"the corpus has a case called {name} already")
    return name


def _run(options: RunOptions, path: Path) -> tuple["Job", list["Cell"]]:
    from gpumatrix.cli.one_lock import one_combination
    from gpumatrix.cli.progress import shown_progress
    from gpumatrix.cli.setup import setup_of
    from gpumatrix.run import flow

    setup = setup_of(options)
    plan = one_combination(replace(options, targets=[str(path.absolute())]), setup)
    with shown_progress() as listener:
        return plan.jobs[0], flow.run(plan, setup, listener)


def _failure(cells: list["Cell"], source: Path) -> "Cell":
    for cell in cells:
        if cell.verdict in (Verdict.FAILED, Verdict.UNIMPORTABLE, Verdict.REPRODUCED):
            return cell
    for cell in cells:
        if cell.verdict not in RAN:
            raise CannotRun(cell.verdict, f"{source} is {cell.verdict}: {cell.error}")
        if cell.verdict is not Verdict.PASS:
            raise UsageError(f"{source} is {cell.verdict} ({cell.error}); a signature needs a steady exception")
    raise UsageError(
        f"{source} passes here; give --with the versions on which it fails (`gpumatrix bisect` finds them)"
    )


def _check(cells: list["Cell"], source: Path) -> None:
    if not any(cell.verdict is Verdict.REPRODUCED for cell in cells):
        found = "; ".join(": ".join(filter(None, [cell.verdict, cell.error])) for cell in cells)
        raise UsageError(
            f"as a case, {source} does not fail as it did ({found}). A case has no module or data beside it"
        )


def _dependencies(job: "Job") -> list[str]:
    """Without the exact pins: a matrix is to vary them."""
    from gpumatrix.model.job import Source
    from gpumatrix.model.names import without_pin
    from gpumatrix.plan.combine import WORKER_PYTEST, named_requirements

    pinned = [pin.requirement for pin in job.combination.pins if pin.source in (Source.RELEASE, Source.URL)]
    pinned += [pin.name for pin in job.combination.pins if pin.source in (Source.HOST, Source.NIGHTLY)]
    asked = [*pinned, *map(str, named_requirements(job.combination)), *job.target.dependencies]
    loosened = {without_pin(text) for text in asked if text != WORKER_PYTEST}
    return sorted(
        text for text in loosened if not any(re.match(rf"{re.escape(text)}[\[<>!~=]", one) for one in loosened)
    )


def _library(frames: list[str], job: "Job") -> str:
    pinned = sorted((pin.name for pin in job.combination.pins), key=lambda name: name == "torch")
    return next(iter([*(frame.partition("/")[0].replace("_", "-") for frame in frames), *pinned]), "other")
