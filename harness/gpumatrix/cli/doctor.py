from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from gpumatrix.cli.options import Json

if TYPE_CHECKING:
    from collections.abc import Iterator

    from gpumatrix.envs.checkup import Checkup


def doctor(
    offline: Annotated[bool, Option("--offline", help="List the download sources without trying them.")] = False,
    as_json: Json = False,
) -> None:
    """Show what this machine has, where downloads come from, and what will be skipped here.

    Exit 3 if a package index does not answer.
    """
    from textwrap import TextWrapper

    from gpumatrix.cli.output import print_json
    from gpumatrix.envs.checkup import check_up
    from gpumatrix.judge.cleaning import without_credentials

    found = check_up(try_sources=not offline, clean=without_credentials)
    if as_json:
        print_json(found)
    else:
        wrapper = TextWrapper(80, "  ", " " * 6, break_long_words=False, break_on_hyphens=False)
        for title, lines in _sections(found):
            print(title)
            for line in lines:
                print(wrapper.fill(line))
    raise Exit(3 if any(source.is_index and source.answers is False for source in found.sources) else 0)


def _sections(found: "Checkup") -> "Iterator[tuple[str, list[str]]]":
    gpus = [f"{gpu.name}, sm_{gpu.architecture}, {gpu.memory >> 30} GiB, driver {gpu.driver}" for gpu in found.gpus]
    yield "GPUs", gpus or [f"None: {found.why_no_gpu}. Cases run on the CPU."]
    if found.gpus:
        yield (
            "CUDA builds of torch",
            [f"{one.cuda}, torch {one.torch}: {one.problem or 'usable'}" for one in found.builds],
        )
    yield "Interpreters", [f"{one.version}  {one.path}" for one in found.interpreters]
    yield "Compilers", [f"{name}: {path or 'not found'}" for name, path in found.compilers.items()]
    yield (
        "Disk",
        [f"{one.folder}: {one.free_bytes / 1e9:.0f} GB free (move it with {one.setting})" for one in found.disks]
        + ["Each CUDA build of torch takes 2 to 5 GB."],
    )
    yield (
        "Downloads",
        [line for one in found.sources for line in (f"{one.name} ({one.setting})", f"  {one.address}: {one.state}")],
    )
    skipped = [f"{reason}: {', '.join(cases)}" for reason, cases in found.skipped.items()]
    yield "Skipped here", skipped or ["Nothing."]
