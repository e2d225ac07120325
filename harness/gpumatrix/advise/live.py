"""An installed environment: what it holds, what loads, and whether its torch can use the GPUs. It is only read."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gpumatrix.advise.paste import read_paste, with_build
from gpumatrix.machine.paths import cache_dir
from gpumatrix.model.digest import digest
from gpumatrix.model.errors import CannotRun, UsageError
from gpumatrix.model.job import Gpu
from gpumatrix.model.words import Verdict
from gpumatrix.plan.builds import KnownBuild, oldest_driver, why_unusable

PATIENCE_SECONDS = 300


class Inventory(msgspec.Struct, frozen=True, tag=True):
    python: str
    folders: list[str]  # the standard library, then each site-packages
    versions: dict[str, str]
    flash_attn_url: str
    tried: list[str]


class Load(msgspec.Struct, frozen=True, tag=True):
    package: str
    traceback: str | None = None


class TorchBuild(msgspec.Struct, frozen=True, tag=True):
    cuda: str  # a version, "cpu" or "rocm"
    flags: list[str]  # sm_90, compute_90
    starts: bool


class Live(msgspec.Struct, frozen=True):
    python: str
    inventory: Inventory
    loads: list[Load]
    build: TorchBuild | None

    @property
    def versions(self) -> dict[str, str]:
        wheel = read_paste(
            f"{self.inventory.flash_attn_url} flash_attn-{self.inventory.versions.get('flash-attn')}", ()
        )
        built_for = {name: value for name, value in wheel.versions.items() if name == "built-for"}
        cuda = {"cuda": self.build.cuda} if self.build else {}
        return with_build({**self.inventory.versions, **built_for, "python": self.inventory.python}) | cuda


def find_python(named: Path | None) -> str:
    """Links are not followed: a virtual environment's interpreter is a link to one outside it."""
    if named:
        found = shutil.which(named / "bin/python" if named.is_dir() else named)
        if not found:
            raise UsageError(f"--python {named}: there is no interpreter or environment here")
        return os.path.abspath(found)
    active = [f"{os.environ[name]}/bin/python" for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    own = [sys.executable] if find_spec("torch") else []
    return next(filter(None, map(shutil.which, [*active, *own, "python", "python3"])), sys.executable)


def look_at(python: str) -> Live:
    lines, said = _probe(python)
    inventory = next((line for line in lines if isinstance(line, Inventory)), None)
    if inventory is None:
        raise UsageError(f"{python} does not run as Python 3.8 or newer. {said[-300:]}".strip())
    answers = {line.package: line for line in lines if isinstance(line, Load)}
    has_torch = "torch" in answers and not answers["torch"].traceback
    loads = [
        answers.get(name) or Load(name, "the process died while loading it")
        for name in (inventory.tried if has_torch else inventory.tried[:1])
    ]
    return Live(python, inventory, loads, next((line for line in lines if isinstance(line, TorchBuild)), None))


def gpu_fit(build: TorchBuild, gpus: Sequence[Gpu]) -> Iterator[tuple[Gpu, str | None]]:
    """Each kind of GPU, and why this torch cannot use it."""
    known = KnownBuild(
        "", build.cuda, architectures=_numbers("sm", build), ptx=min(_numbers("compute", build), default=None)
    )
    for gpu in {gpu.name: gpu for gpu in gpus}.values():
        # A container may bring a newer user-mode driver than the kernel's, which NVML does not show.
        yield gpu, why_unusable(known, replace(gpu, driver=str(oldest_driver(build.cuda))) if build.starts else gpu)


def _numbers(kind: str, build: TorchBuild) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(rf"{kind}_(\d+)", " ".join(build.flags)))


def _probe(python: str) -> tuple[list[Inventory | Load | TorchBuild], str]:
    variables = {
        **os.environ,
        "PYTHONPYCACHEPREFIX": str(cache_dir() / "bytecode" / digest(python)),
        "HF_HUB_OFFLINE": "1",
    }
    variables.pop("PYTHONSAFEPATH", None)  # the probe takes its own folder off sys.path
    with tempfile.NamedTemporaryFile() as answers, tempfile.TemporaryFile("w+", errors="replace") as output:
        command = [python, str(Path(__file__).with_name("probe.py")), answers.name]
        try:
            probe = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=variables, start_new_session=True
            )
        except OSError as error:
            raise UsageError(f"{python} does not run: {error.strerror}") from None
        try:
            probe.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            raise CannotRun(Verdict.ABORTED, f"{python} was still importing after {PATIENCE_SECONDS} s") from None
        finally:
            with suppress(OSError):
                os.killpg(probe.pid, signal.SIGKILL)
        output.seek(0)
        return msgspec.json.Decoder(Inventory | Load | TorchBuild).decode_lines(answers.read()), output.read()
