"""Which of torch's builds a job gets, and on which device it runs: known before any download."""

import tomllib
from collections import Counter
from collections.abc import Sequence
from functools import cache

import msgspec
from msgspec.structs import replace
from packaging.specifiers import SpecifierSet

from gpumatrix.machine.host import platform_name
from gpumatrix.machine.paths import MATRICES
from gpumatrix.model.job import Build, Gpu, Job, Refusal, Source
from gpumatrix.model.names import cuda_name, version_order, within
from gpumatrix.model.target import GpuNeed
from gpumatrix.model.words import DeviceChoice, Verdict

NIGHTLY = "nightly"
FLASH_ATTN_ARCHITECTURE = 80


class KnownBuild(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    torch: str
    cuda: str
    pypi: bool = False
    architectures: tuple[int, ...] | None = None
    ptx: int | None = None


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    complete_until: str
    build: tuple[KnownBuild, ...]
    drivers: dict[str, int]


class Devices(msgspec.Struct, frozen=True):
    gpus: tuple[Gpu, ...] = ()
    choice: DeviceChoice = DeviceChoice.AUTO


def imagined_gpus(architecture: int = 90, driver: str = "999") -> Devices:
    """For planning on behalf of another machine."""
    return Devices(tuple(Gpu(str(number), "the target's GPU", architecture, 0, driver) for number in range(8)))


@cache
def _table() -> _Table:
    return msgspec.convert(tomllib.loads((MATRICES / "builds.toml").read_text("utf-8")), _Table)


def builds_of(torch: str) -> list[KnownBuild]:
    """Newest CUDA first. None are known for a release newer than the table, or off Linux x86-64."""
    return _listed(torch) if platform_name() == "linux-x86_64" else []


@cache
def _listed(torch: str) -> list[KnownBuild]:
    known = [build for build in _table().build if within(torch, SpecifierSet(build.torch))]
    return sorted(known, key=lambda build: version_order(build.cuda), reverse=True)


def all_builds() -> Sequence[KnownBuild]:
    return _table().build


def oldest_driver(cuda: str) -> int:
    return _table().drivers.get(cuda.partition(".")[0], 0)


def why_unusable(build: KnownBuild, gpu: Gpu) -> str | None:
    oldest = oldest_driver(build.cuda)
    if int(gpu.driver.partition(".")[0]) < oldest:
        return f"CUDA {build.cuda} needs driver {oldest} or newer, and this one is {gpu.driver}"
    if build.architectures is None or (build.ptx is not None and build.ptx <= gpu.architecture):
        return None
    # Compiled code also runs on later GPUs of the same major architecture.
    if any(code // 10 == gpu.architecture // 10 and code <= gpu.architecture for code in build.architectures):
        return None
    return f"the CUDA {build.cuda} build has no code for {gpu.name} (sm_{gpu.architecture})"


def pinned_torch(job: Job) -> str | None:
    """torch's version, where no lock is needed to tell it."""
    pin = job.combination.pin("torch")
    return pin.value if pin and pin.source in (Source.RELEASE, Source.NIGHTLY) else None


def place(job: Job, torch: str | None, devices: Devices) -> Job:
    """`torch` is None where it is not known yet, or not a published build."""
    builds = _candidates(torch, job.combination.cuda) if torch else []
    if torch and not builds:
        published = ", ".join(build.cuda for build in reversed(builds_of(torch)))
        reason = f"torch {torch} has no CUDA {job.combination.cuda} build, only {published} and cpu"
        return replace(job, refusal=Refusal(Verdict.UNINSTALLABLE, reason))
    gpus, obstacle = _fitting_gpus(job, devices)
    for known in builds if gpus else []:
        problems = {
            gpu: "this build of torch has no CUDA" if known.cuda == "cpu" else why_unusable(known, gpu) for gpu in gpus
        }
        if gpu := next((gpu for gpu in gpus if not problems[gpu]), None):
            return replace(job, build=_build(torch, known), gpu=gpu)
        obstacle = obstacle or f"torch {torch}: {problems[gpus[0]]}"
    if gpus and not builds:
        return replace(job, gpu=gpus[0])
    return off_the_gpu(replace(job, build=_build(torch, builds[0]) if builds else None), obstacle or "", devices)


def off_the_gpu(job: Job, obstacle: str, devices: Devices) -> Job:
    if (job.target.header and job.target.header.gpu_need) or devices.choice is DeviceChoice.CUDA:
        return replace(job, gpu=None, refusal=Refusal(Verdict.SKIPPED, obstacle))
    is_a_surprise = devices.gpus and devices.choice is DeviceChoice.AUTO
    return replace(job, gpu=None, note=f"ran on the CPU: {obstacle}" if is_a_surprise else None)


def _candidates(torch: str, cuda: str | None) -> list[KnownBuild]:
    """The builds that would do, best first."""
    public, _, local = torch.partition("+")
    if local == "cpu" or local.startswith("cu"):
        cuda = cuda_name(local)
    if torch == NIGHTLY:  # what the newest release has is the best guess
        newest = builds_of(all_builds()[-1].torch.strip("=.*"))
        known = [KnownBuild(torch, build.cuda) for build in sorted(newest, key=lambda build: not build.pypi)]
    else:
        known = sorted(builds_of(public), key=lambda build: not build.pypi)
    if cuda is None:
        return known or [KnownBuild(torch, "", pypi=True)]
    if cuda == "cpu":
        return [KnownBuild(torch, cuda, pypi=platform_name().startswith("darwin"))]
    is_listed = known and within(public, SpecifierSet(f"<={_table().complete_until}.999"))
    return [build for build in known if build.cuda == cuda] or ([] if is_listed else [KnownBuild(torch, cuda)])


def _build(torch: str | None, known: KnownBuild) -> Build:
    return Build((torch or "").partition("+")[0], known.cuda or None, known.pypi)


def _runs_flash_attn(job: Job) -> bool:
    """On an older GPU a case would fail for a reason that is not its own. A user's file is left to show that."""
    pin = job.combination.pin("flash-attn")
    named = any(text.startswith("flash-attn") for text in job.combination.requirements)
    return job.target.in_corpus and (pin.source is not Source.ABSENT if pin else named)


def _fitting_gpus(job: Job, devices: Devices) -> tuple[list[Gpu], str | None]:
    """One GPU of each kind that meets the case's needs; or why there is none."""
    need = job.target.header.gpu_need if job.target.header else None
    if _runs_flash_attn(job) and (need is None or need.architecture < FLASH_ATTN_ARCHITECTURE):
        need = replace(need or GpuNeed(), min_arch=f"sm{FLASH_ATTN_ARCHITECTURE}")
    if devices.choice is DeviceChoice.CPU:
        return [], "needs a GPU, and --device cpu was given"
    if not devices.gpus:
        return [], "needs a GPU, and this machine has none"
    kinds = list({gpu.name: gpu for gpu in reversed(devices.gpus)}.values())[::-1]
    counts = Counter(gpu.name for gpu in devices.gpus)
    if need is None:
        return kinds, None
    if fitting := [gpu for gpu in kinds if gpu.architecture >= need.architecture and counts[gpu.name] >= need.count]:
        return fitting, None
    have = ", ".join(f"{counts[gpu.name]} x {gpu.name} (sm_{gpu.architecture})" for gpu in kinds)
    architecture = f" of sm_{need.architecture} or newer" if need.architecture else ""
    return [], f"needs {need.count} GPU{'s' * (need.count > 1)}{architecture}, and this machine has {have}"
