"""What is found by looking at an environment or at declared pins, and not in the results."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from gpumatrix.advise.companions import conflicts, install, refit
from gpumatrix.advise.live import Live, Load, TorchBuild, gpu_fit
from gpumatrix.advise.paste import read_paste
from gpumatrix.advise.standing import Versions
from gpumatrix.model.job import Gpu
from gpumatrix.plan.builds import builds_of, why_unusable

_FLASH_ATTN_ARCHITECTURE = 80


class Observed(Struct, frozen=True):
    subject: str
    is_broken: bool
    text: str
    command: str | None = None  # declared to fit; not measured


def of_pins(versions: Versions) -> list[Observed]:
    """No installer would accept these pins together."""
    refused = [
        Observed(name, True, f"{versions[name]} requires torch{wanted}, not {versions['torch']}", refit(name, versions))
        for name, wanted in conflicts(versions).items()
    ]
    return [*refused, *_wheel_fit(versions)]


def of_environment(live: Live, versions: Versions, gpus: Sequence[Gpu]) -> list[Observed]:
    of_gpus = _gpus(live.build, versions, gpus) if live.build else ()
    return [*(_loaded(load, versions) for load in live.loads), *_wheel_fit(versions), *of_gpus]


def _loaded(load: Load, versions: Versions) -> Observed:
    if load.traceback is None:
        wanted = conflicts(versions).get(load.package)
        return Observed(load.package, False, f"loads, though it requires torch{wanted}" if wanted else "loads")
    errors = read_paste(load.traceback, ()).errors
    error = errors[-1].message if errors else load.traceback.strip().rpartition("\n")[2]
    return Observed(
        load.package, True, f"does not load: {' '.join(error.split())[:300]}", refit(load.package, versions)
    )


def _wheel_fit(versions: Versions) -> Iterator[Observed]:
    built_for, torch = versions.get("built-for"), versions.get("torch")
    if built_for and torch and not re.match(rf"{re.escape(built_for)}\b", torch):
        text = f"this wheel was built for torch {built_for}, not {torch}; it may load and still misread its inputs"
        yield Observed("flash-attn", False, text, refit("flash-attn", versions))


def _gpus(build: TorchBuild, versions: Versions, gpus: Sequence[Gpu]) -> Iterator[Observed]:
    if not gpus:
        yield Observed("GPU", False, "NVML shows none, so torch's fit to a GPU and driver is unknown")
    elif not build.flags:
        yield Observed("GPU", False, f"this build of torch ({build.cuda}) cannot use {gpus[0].name}")
    for gpu, problem in gpu_fit(build, gpus) if build.flags else ():
        if problem:
            fitting = next((one for one in builds_of(versions["torch"]) if not why_unusable(one, gpu)), None)
            command = fitting and install({"torch": versions["torch"], "cuda": fitting.cuda}, versions).command
            yield Observed("GPU", True, problem, command or None)
        else:
            yield Observed(
                "GPU", False, f"torch has code for {gpu.name} (sm_{gpu.architecture}) and driver {gpu.driver}"
            )
        if "flash-attn" in versions and gpu.architecture < _FLASH_ATTN_ARCHITECTURE:
            yield Observed(
                "flash-attn", False, f"needs sm_{_FLASH_ATTN_ARCHITECTURE} or newer, which {gpu.name} is not"
            )
