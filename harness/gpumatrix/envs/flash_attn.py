"""flash-attn: the one wheel that fits a lock. The package index has only source, which compiles without a word."""

import os
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import msgspec
from msgspec.structs import replace
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from gpumatrix.envs import host
from gpumatrix.machine.elsewhere import elsewhere
from gpumatrix.machine.indexes import FLASH_ATTN_WHEELS, flash_attn_wheels
from gpumatrix.machine.paths import MATRICES, cache_dir, write_atomically
from gpumatrix.model.digest import digest
from gpumatrix.model.errors import CannotRun
from gpumatrix.model.job import Combination, Job, Pin, Source
from gpumatrix.model.lock import Lock, Locked
from gpumatrix.model.names import cuda_name, within
from gpumatrix.model.words import Verdict
from gpumatrix.plan.builds import builds_of
from gpumatrix.plan.combine import named_requirements
from gpumatrix.plan.releases import Catalog

NAME = "flash-attn"
PYTHON_ONLY = "Python code only, no kernels"


class Declared(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    releases: str
    newest: str
    torch: str
    python: str
    cuda: dict[str, str]


class Torch(msgspec.Struct, frozen=True):
    """All about torch that an extension's binary depends on."""

    version: str
    cuda: str | None
    cxx11_abi: bool


@cache
def all_declared() -> list[Declared]:
    return msgspec.convert(tomllib.loads((MATRICES / "flash-attn.toml").read_text("utf-8"))["wheels"], list[Declared])


def declared(release: str) -> Declared | None:
    return next((row for row in all_declared() if within(release, SpecifierSet(row.releases))), None)


def wanted_release(combination: Combination, catalog: Catalog) -> str | None:
    """None where the combination has no flash-attn, or says itself where it comes from."""
    if pin := combination.pin(NAME):
        return pin.value if pin.source is Source.RELEASE else None
    asked = [needed for needed in named_requirements(combination) if needed.name == NAME]
    if not asked or any(needed.url for needed in asked):
        return None
    bounds = SpecifierSet(",".join(str(needed.specifier) for needed in asked))
    day = combination.as_of
    listing = catalog.listing(NAME, lambda cached: day and any(one.date and one.date > day for one in cached.releases))
    fitting = [one for one in listing.offered(bounds) if not (day and one.date and one.date > day)]
    if not fitting:
        raise CannotRun(Verdict.UNINSTALLABLE, f"no release of {NAME}{bounds} had come out")
    return fitting[-1].version


def needs_kernels(job: Job) -> bool:
    return job.gpu is not None or not (job.target.header and NAME in job.target.header.without_kernels)


def set_aside(combination: Combination, release: str, *, needs_wheel: bool) -> Combination:
    """What is left to resolve: the rest of the combination, and what flash-attn needs."""
    pins = (*(pin for pin in combination.pins if pin.name != NAME), Pin(NAME, "absent", Source.ABSENT))
    own = {str(needed) for needed in named_requirements(combination) if needed.name == NAME}
    needs = {name for name in ("torch", "einops") if not combination.pin(name)}
    row = declared(release) if needs_wheel and not combination.python else None
    return replace(
        combination,
        pins=pins,
        requirements=tuple(sorted(set(combination.requirements) - own | needs)),
        requires_python=",".join(filter(None, [combination.requires_python, row.python if row else None])) or None,
    )


def python_only(release: str, catalog: Catalog) -> Locked:
    return _made(release, catalog, PYTHON_ONLY, "python-only")


def with_kernels(release: str, job: Job, lock: Lock, catalog: Catalog, *, may_compile: bool) -> Locked:
    if not lock.platform.startswith("linux"):
        raise CannotRun(Verdict.SKIPPED, f"{NAME} is built for Linux only")
    torch = _torch_to_fit(job, lock)
    if torch.cuda is None:
        raise CannotRun(Verdict.UNINSTALLABLE, f"{NAME} needs a CUDA build of torch")
    wanted = f"{NAME} {release}, torch {torch.version}, CUDA {torch.cuda} and Python {lock.interpreter.minor}"
    name = wheel_name(release, torch, lock.interpreter.minor, lock.platform.partition("-")[2])
    # A nightly's or a vendor's torch is not the one that the wheels of its minor were built against.
    is_release = not Version(torch.version).is_prerelease
    if is_release and (wheel := _find(release, name, catalog)):
        return wheel
    if may_compile and not job.combination.built_for:
        architecture = f"sm_{job.gpu.architecture}" if job.gpu and not elsewhere() else "every GPU"
        origin = f"compiled for torch {torch.version}, CUDA {torch.cuda}, C++11 ABI {torch.cxx11_abi}, {architecture}"
        flags = [os.environ[name] for name in ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS") if os.environ.get(name)]
        return _made(release, catalog, ", ".join([origin, *flags]), "compile")
    may_exist = is_release and lock.platform == "linux-x86_64" and is_declared(release, torch, lock.interpreter.version)
    if may_exist and os.environ.get(FLASH_ATTN_WHEELS):
        raise CannotRun(Verdict.ABORTED, f"{FLASH_ATTN_WHEELS} lacks {name}")
    raise CannotRun(Verdict.UNINSTALLABLE, f"no wheel exists for {wanted}; --build-from-source compiles one")


def wheel_name(release: str, torch: Torch, python: str, machine: str = "x86_64") -> str:
    """As get_wheel_url() in flash-attn's setup.py spells it."""
    major = (torch.cuda or "").partition(".")[0]
    row = declared(release)
    minor = ".".join(map(str, Version(torch.version).release[:2]))
    local = f"cu{row.cuda.get(major, major) if row else major}torch{minor}cxx11abi{str(torch.cxx11_abi).upper()}"
    tag = "cp" + python.replace(".", "")
    return f"flash_attn-{release}+{local}-{tag}-{tag}-linux_{machine}.whl"


def wheel_url(release_page: str, release: str, name: str) -> str:
    return f"{release_page}/v{release}/{quote(name)}"


def published_torch(release: str, cuda: str | None) -> Torch:
    """PyTorch turned the C++11 ABI on for 2.6 with CUDA 12.6, and for every build from 2.7."""
    cuda = cuda or next((build.cuda for build in builds_of(release) if build.pypi), None)
    cxx11_abi = within(release, SpecifierSet(">=2.7")) or (within(release, SpecifierSet("==2.6.*")) and cuda == "12.6")
    return Torch(release, None if cuda == "cpu" else cuda, cxx11_abi)


def _torch_to_fit(job: Job, lock: Lock) -> Torch:
    locked = lock.packages.get("torch")
    if locked is None:
        raise CannotRun(Verdict.UNINSTALLABLE, f"{NAME} needs torch")
    if locked.borrowed and not elsewhere():
        asked = host.host_torch(lock.interpreter)
        own = Torch(locked.version, asked.cuda, asked.cxx11_abi)
    else:
        own = published_torch(locked.version, (job.build and job.build.cuda) or cuda_of(lock))
    # Built for another torch on purpose, but with this one's C++ ABI, as flash-attn's own installer would have it.
    return replace(own, version=job.combination.built_for) if job.combination.built_for else own


def cuda_of(lock: Lock) -> str | None:
    """For a torch that our table of builds does not have."""
    if tag := re.search(r"\+(cpu|cu\d+)", lock.versions["torch"]):
        return cuda_name(tag[1])
    runtimes = [
        number for name, number in lock.versions.items() if name.startswith(("nvidia-cuda-runtime", "cuda-toolkit"))
    ]
    return ".".join(runtimes[0].split(".")[:2]) if runtimes else None


def is_declared(release: str, torch: Torch, python: str) -> bool:
    row = declared(release)
    if row is None:
        return True  # newer than the table, so a mirror's silence proves nothing
    fits = within(torch.version, SpecifierSet(row.torch)) and within(python, SpecifierSet(row.python))
    return fits and (torch.cuda or "").partition(".")[0] in row.cuda


def _find(release: str, name: str, catalog: Catalog) -> Locked | None:
    where = flash_attn_wheels()
    if "://" not in where:
        if not os.path.isdir(where):
            raise CannotRun(Verdict.ABORTED, f"{FLASH_ATTN_WHEELS} names {where}, which is not a folder")
        files = [path for path in (Path(where, name), Path(where, f"v{release}", name)) if path.is_file()]
        return Locked(release, files[0].resolve().as_uri(), name) if files else None
    url = wheel_url(where, release, name)
    known = cache_dir() / "releases" / f"{digest(url)}.size"  # a published wheel stays
    if not known.is_file():
        from gpumatrix.machine.web import fetch

        response = fetch(url, catalog.settings)
        if response is None:
            return None
        with response:
            write_atomically(known, response.headers.get("content-length", "0").encode())
    return Locked(release, url, name, int(known.read_bytes()) or None)


def _made(release: str, catalog: Catalog, origin: str, make: Literal["python-only", "compile"]) -> Locked:
    found = catalog.listing(NAME, lambda cached: cached.exactly(release)).exactly(release)
    if found is None or found.sdist is None:
        verdict = Verdict.ABORTED if found else Verdict.UNINSTALLABLE  # every release has one
        raise CannotRun(verdict, f"the package index has no source archive of {NAME} {release}")
    return Locked(release, found.sdist, origin, found.size, make)
