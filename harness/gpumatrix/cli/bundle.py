from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gpumatrix.cli.options import Json, RunOptions, with_run_options
from gpumatrix.model.errors import UsageError
from gpumatrix.model.words import DeviceChoice

if TYPE_CHECKING:
    from gpumatrix.machine.elsewhere import Elsewhere
    from gpumatrix.plan.builds import Devices
    from gpumatrix.plan.grid import Grid

_OF_THE_TARGET = ("--output", "-o", "--freeze", "--platform", "--gpu", "--driver", "--python")


@with_run_options
def bundle(
    options: RunOptions,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to make.")],
    freeze: Annotated[
        Path | None, Option(metavar="FILE", help="The target's `pip list --format=freeze`; what it has is left out.")
    ] = None,
    platform: Annotated[
        str | None,
        Option(
            metavar="TAG",
            help="The target's, as in aarch64 or manylinux_2_35_x86_64. [default: glibc 2.28, this processor]",
        ),
    ] = None,
    gpu: Annotated[str, Option(metavar="ARCH", help="The target GPU's architecture.")] = "sm90",
    driver: Annotated[
        str | None, Option(metavar="V", help="The target's driver. [default: one that runs any CUDA]")
    ] = None,
    harness: Annotated[bool, Option(help="Include gpumatrix and uv; a further bundle can do without.")] = True,
    as_json: Json = False,
) -> None:
    """Gather all that a plan needs on a machine without network. --python names the target's Python."""
    import shlex
    import sys

    from gpumatrix.cli.output import print_json
    from gpumatrix.cli.setup import request_of
    from gpumatrix.envs.bundling import LAUNCHER, Order, make_bundle
    from gpumatrix.judge.cleaning import without_credentials
    from gpumatrix.machine.indexes import read_index_settings
    from gpumatrix.plan.releases import Catalog

    if options.bundle:
        raise UsageError("--bundle reads a bundle; name the one to make with --output")
    request = request_of(options)
    machine = _machine(request.options, freeze, platform)
    if harness and int(machine.python.partition(".")[2]) < 11:
        raise UsageError(
            "gpumatrix itself needs Python 3.11 or newer: bundle it for that, and this plan with --no-harness"
        )
    order = Order(
        request=request,
        arguments=without_credentials(shlex.join(_plan_arguments(sys.argv[2:]))),
        machine=machine,
        devices=_devices(options, gpu, driver),
        with_harness=harness,
        may_compile=options.build_from_source,
    )
    print(f"Resolving and downloading for Python {machine.python} on {machine.uv_platform}.", file=sys.stderr)
    manifest = make_bundle(order, Catalog(read_index_settings()), output.resolve())
    size = sum(path.stat().st_size for path in output.rglob("*") if path.is_file())
    wheels = sorted(path.name for path in output.rglob("*.whl"))
    refused = sorted({entry.refusal.reason for entry in manifest.entries if entry.refusal})
    name = output.resolve().name
    start = ["python3", f"{name}/{LAUNCHER}"] if harness else ["gpumatrix"]
    command = f"{shlex.join([*start, 'run', '--bundle', name])} {manifest.arguments}".strip()
    if as_json:
        print_json({"folder": str(output), "bytes": size, "wheels": wheels, "cannot_run": refused, "command": command})
        return
    for reason in refused:
        print(f"Some cells cannot run there: {reason}")
    print(f"{output}: {len(wheels)} wheels, {size / 1e6:.1f} MB. Copy it to the target, and run there:\n  {command}")


def _machine(grid: "Grid", freeze: Path | None, platform: str | None) -> "Elsewhere":
    import re
    from platform import machine

    from gpumatrix.envs import host, pythons
    from gpumatrix.envs.freeze import read_freeze
    from gpumatrix.machine.elsewhere import Elsewhere
    from gpumatrix.model.job import Pin
    from gpumatrix.model.names import version

    named = [pin.value for pin in grid.axes.get("python", ()) if isinstance(pin, Pin)] or [pythons.OWN.minor]
    if len(named) > 1:
        raise UsageError("a bundle is for one Python; make one for each")
    python, installed = named[0], read_freeze(freeze) if freeze else {}
    if not version(python):  # an interpreter here stands for the target's
        like = pythons.inspect(python)
        python = like.minor
        installed = installed or {name: one.version for name, one in host.host_packages(like).items()}
    installed.pop("uv", None)  # the launcher takes uv from its wheel
    spelt = (
        (platform or machine())
        .lower()
        .replace("arm64", "aarch64")
        .replace("amd64", "x86_64")
        .replace("x86-64", "x86_64")
    )
    architecture, glibc = re.search("x86_64|aarch64", spelt), re.search(r"manylinux_2_(\d+)", spelt)
    if not architecture or re.search("mac|darwin|win|musl", spelt):
        raise UsageError(f"--platform {platform}: write it as x86_64, aarch64 or manylinux_2_35_x86_64")
    number = int(glibc[1]) if glibc else 17 if "manylinux2014" in spelt else 28
    return Elsewhere(".".join(python.split(".")[:2]), architecture[0], number, installed)


def _devices(options: RunOptions, gpu: str, driver: str | None) -> "list[Devices]":
    import re

    from gpumatrix.plan.builds import Devices, imagined_gpus

    if not (architecture := re.fullmatch(r"(?i)(?:sm)?_?(\d\d?)\.?(\d)a?", gpu.strip())):
        raise UsageError(f"--gpu {gpu}: write the architecture as sm90 or 9.0")
    if driver and not re.fullmatch(r"\d{3}[\d.]*", driver):
        raise UsageError(f"--driver {driver}: write it as nvidia-smi does, as in 550.54.15")
    if options.device is DeviceChoice.CPU:
        return [Devices()]
    with_gpus = imagined_gpus(int(architecture[1] + architecture[2]), driver or "999")
    return [with_gpus] if options.require_gpu or options.device is DeviceChoice.CUDA else [with_gpus, Devices()]


def _plan_arguments(words: list[str]) -> list[str]:
    """Those that `run` needs again on the target."""
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if before not in _OF_THE_TARGET
        and word.partition("=")[0] not in (*_OF_THE_TARGET, "--json", "--harness", "--no-harness")
    ]
