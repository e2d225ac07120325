"""What `gpumatrix doctor` finds."""

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from msgspec import Struct
from pypi_simple import PYPI_SIMPLE_ENDPOINT

from gpumatrix.envs import flash_attn, pythons
from gpumatrix.envs.from_source import find_nvcc
from gpumatrix.envs.uv import uv_cache_dir
from gpumatrix.machine import indexes
from gpumatrix.machine.gpus import find_gpus, why_no_gpu
from gpumatrix.machine.indexes import Index, IndexSettings
from gpumatrix.machine.paths import cache_dir
from gpumatrix.machine.web import fetch
from gpumatrix.model.errors import CannotRun
from gpumatrix.model.job import Combination, Gpu, Job
from gpumatrix.model.lock import Interpreter
from gpumatrix.model.names import version_order
from gpumatrix.plan.builds import Devices, all_builds, place, why_unusable
from gpumatrix.plan.index_pages import files_of
from gpumatrix.plan.targets import corpus


class Builds(Struct, frozen=True):
    cuda: str
    torch: str
    problem: str | None


class Disk(Struct, frozen=True):
    folder: str
    setting: str
    free_bytes: int


class Source(Struct, frozen=True):
    name: str
    setting: str
    address: str
    is_index: bool
    answers: bool | None  # None if it was not tried
    state: str


class Checkup(Struct, frozen=True, kw_only=True):
    gpus: list[Gpu]
    why_no_gpu: str | None
    builds: list[Builds]
    interpreters: list[Interpreter]
    compilers: dict[str, str | None]
    disks: list[Disk]
    sources: list[Source]
    skipped: dict[str, list[str]]  # a reason -> its cases


class _Probe(Struct, frozen=True):
    name: str
    setting: str
    address: str
    ask: Callable[[], str] | None
    is_index: bool = False


def check_up(*, try_sources: bool, clean: Callable[[str], str]) -> Checkup:
    gpus, settings = find_gpus(), indexes.read_index_settings()
    compilers = {"c++": shutil.which((os.environ.get("CXX") or "c++").split()[0]), "nvcc": find_nvcc()}
    with ThreadPoolExecutor() as pool:
        tried = partial(_source, tried=try_sources and not settings.offline, clean=clean)
        sources = list(pool.map(tried, _probes(settings)))
    return Checkup(
        gpus=gpus,
        why_no_gpu=None if gpus else why_no_gpu(),
        builds=_builds(gpus),
        interpreters=list(dict.fromkeys([pythons.OWN, *pythons.installed()])),
        compilers=compilers,
        disks=[_disk(cache_dir(), "GPUMATRIX_CACHE_DIR"), _disk(uv_cache_dir(), "UV_CACHE_DIR")],
        sources=sources,
        skipped=_skipped(gpus, has_compiler=bool(compilers["c++"])),
    )


def _builds(gpus: list[Gpu]) -> list[Builds]:
    minors = defaultdict(list)
    for build in all_builds() if gpus else ():
        problems = [why_unusable(build, gpu) for gpu in gpus]
        minor = ".".join(build.torch.lstrip("=>").split(".")[:2])
        minors[build.cuda, problems[0] if all(problems) else None].append(minor)
    return [
        Builds(cuda, " to ".join(dict.fromkeys([its[0], its[-1]])), problem)
        for (cuda, problem), its in sorted(minors.items(), key=lambda item: version_order(item[0][0]))
    ]


def _disk(folder: Path, setting: str) -> Disk:
    existing = next(one for one in (folder, *folder.parents) if one.exists())
    return Disk(str(folder), setting, shutil.disk_usage(existing).free)


def _skipped(gpus: list[Gpu], *, has_compiler: bool) -> dict[str, list[str]]:
    skipped = defaultdict(list)
    for case in corpus():
        job = place(Job(case, Combination(requirements=case.dependencies)), None, Devices(tuple(gpus)))
        if job.refusal:
            skipped[job.refusal.reason].append(case.name)
        elif case.header and case.header.builds_extension and not has_compiler:
            skipped["needs a C++ compiler"].append(case.name)
    return dict(skipped)


def _probes(settings: IndexSettings) -> Iterator[_Probe]:
    for index in settings.indexes:
        name, setting = ("Packages", "UV_DEFAULT_INDEX") if index.is_default else ("More packages", "UV_INDEX")
        setting = f"{'UV_FIND_LINKS' if index.flat else setting} or uv.toml"
        yield _Probe(name, setting, index.url or PYPI_SIMPLE_ENDPOINT, partial(_ask_index, index, settings), True)
    torch, wheels = indexes.torch_index(), indexes.flash_attn_wheels()
    yield _Probe("Other builds of torch", indexes.TORCH_INDEX, torch, partial(_ask_torch_index, torch, settings))
    yield _Probe("flash-attn's wheels", indexes.FLASH_ATTN_WHEELS, wheels, partial(_ask_wheels, wheels, settings))
    mirror = os.environ.get("UV_PYTHON_INSTALL_MIRROR") or "uv's own source"
    yield _Probe("Missing interpreters", "UV_PYTHON_INSTALL_MIRROR", mirror, None)


def _source(probe: _Probe, *, tried: bool, clean: Callable[[str], str]) -> Source:
    try:
        answers, state = (True, probe.ask()) if tried and probe.ask else (None, "not tried")
    except CannotRun as trouble:
        answers, state = False, f"does not answer ({trouble.reason.rpartition(' (')[2]}"
    return Source(probe.name, probe.setting, clean(probe.address), probe.is_index, answers, clean(state))


def _ask_index(index: Index, settings: IndexSettings) -> str:
    files = files_of("torch", index, settings)
    if index.is_default and files and not any(file.date for file in files):
        return "answers, but gives no upload times: matrices of your own need --as-of now"
    return "answers" if files or not index.is_default else "answers, but has no torch"


def _ask_torch_index(address: str, settings: IndexSettings) -> str:
    files = files_of("torch", Index(f"{address}/cu118/torch/", flat=True), settings)
    return "answers" if files else "answers, but lists nothing under cu118/torch/"


def _ask_wheels(address: str, settings: IndexSettings) -> str:
    if "://" not in address:
        return f"holds {len(list(Path(address).rglob('flash_attn-*.whl')))} wheels"
    name = flash_attn.wheel_name("2.7.3", flash_attn.published_torch("2.5.1", "12.4"), "3.11")
    response = fetch(flash_attn.wheel_url(address, "2.7.3", name), settings)
    if response is None:
        return f"answers, but lacks {name}"
    response.close()
    return "answers"
