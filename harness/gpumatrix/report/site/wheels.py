"""torch, CUDA and Python -> the flash-attn wheel and the xformers release that fit; measured apart from declared."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import quote

import msgspec
from msgspec import Struct
from packaging.specifiers import SpecifierSet

from gpumatrix.advise.companions import install
from gpumatrix.envs import flash_attn
from gpumatrix.machine.indexes import PUBLIC_FLASH_ATTN_WHEELS
from gpumatrix.machine.paths import MATRICES
from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version_order, within
from gpumatrix.model.target import Target
from gpumatrix.model.words import FAILING, RAN, Kind
from gpumatrix.plan.builds import KnownBuild, all_builds, oldest_driver
from gpumatrix.plan.combine import listed_packages
from gpumatrix.report.site.marks import Mark, grouped, mark
from gpumatrix.results.trials import public

XFORMERS = "xformers"


class Wheel(Struct, frozen=True):
    release: str
    url: str
    passed_over: str | None  # a newer release that declares one too


class TorchBuild(Struct, frozen=True):
    known: KnownBuild
    driver: int
    command: str
    flash_attn: dict[str, Wheel | None]  # by Python


class Xformers(Struct, frozen=True, forbid_unknown_fields=True):
    version: str
    torch: str
    python: str
    cuda: str | None = None


class Offer(Struct, frozen=True):
    declared: Xformers
    pythons: list[str]
    failures: list[Cell]  # one for each case; with any torch, if this one has no verdict on that case


class Measured(Struct, frozen=True):
    release: str
    sample: Cell
    mark: Mark
    cases: dict[str, Mark]


class Fit(Struct, frozen=True):
    torch: str
    pythons: list[str]
    builds: list[TorchBuild]
    xformers: list[Offer]
    measured: dict[str, list[Measured]]

    @property
    def flash_attn_releases(self) -> list[str]:
        """For the build that PyPI serves."""
        wheels = (wheel for build in self.builds if build.known.pypi for wheel in build.flash_attn.values())
        return sorted({wheel.release for wheel in wheels if wheel}, key=version_order)


def fits(cells: Sequence[Cell], cases: Mapping[str, Target]) -> list[Fit]:
    """Newest torch first."""
    pythons, declared = (tomllib.loads((MATRICES / f"{name}.toml").read_text("utf-8")) for name in ("torch", XFORMERS))
    releases = msgspec.convert(declared["release"], list[Xformers])
    evidence = {name: _about(name, cells, cases) for name in (flash_attn.NAME, XFORMERS)}
    return [
        Fit(
            torch,
            its,
            [_build(torch, known, its) for known in all_builds() if within(torch, SpecifierSet(known.torch))],
            [_offer(one, torch, its, evidence[XFORMERS]) for one in releases if within(torch, SpecifierSet(one.torch))],
            {name: _measured(name, _with_torch(torch, found)) for name, found in evidence.items()},
        )
        for torch, its in reversed(pythons["pythons"].items())
    ]


def _about(package: str, cells: Iterable[Cell], cases: Mapping[str, Target]) -> list[Cell]:
    """The cells in which nothing but this package's real binary and torch can be at fault."""
    alone = {name for name, case in cases.items() if (listed_packages(case) or set()) - {"torch"} == {package}}
    return [
        cell
        for cell in cells
        if cell.target in alone
        and cell.verdict in RAN
        and cell.kind is not Kind.USAGE
        and {package, "torch"} <= set(cell.packages)
        and not (cell.stand_ins or cell.workaround or "built-for" in cell.combination)
        and cell.origins.get(package) != flash_attn.PYTHON_ONLY
    ]


def _with_torch(torch: str, cells: Iterable[Cell]) -> list[Cell]:
    return [cell for cell in cells if public(cell.packages["torch"]) == torch]


def _build(torch: str, known: KnownBuild, pythons: Iterable[str]) -> TorchBuild:
    pins = {"torch": torch} if known.pypi else {"torch": torch, "cuda": known.cuda}
    built = flash_attn.published_torch(torch, known.cuda)
    wheels = {python: _wheel(built, python) for python in pythons}
    return TorchBuild(known, oldest_driver(known.cuda), install(pins, {}).command, wheels)


def _wheel(torch: flash_attn.Torch, python: str) -> Wheel | None:
    releases = sorted((row.newest for row in flash_attn.all_declared()), key=version_order, reverse=True)
    declaring = [one for one in releases if flash_attn.is_declared(one, torch, python)]
    # Whatever their names say, wheels are reported to need the C++11 ABI from 2.8, and the older one before it:
    # https://github.com/Dao-AILab/flash-attention/issues/1783 and /issues/1644
    release = next((one for one in declaring if within(one, SpecifierSet(">=2.8")) == torch.cxx11_abi), None)
    if release is None:
        return None
    name = flash_attn.wheel_name(release, torch, python, "x86_64")
    url = f"{PUBLIC_FLASH_ATTN_WHEELS}/v{release}/{quote(name, safe='+')}"
    return Wheel(release, url, declaring[0] if declaring[0] != release else None)


def _offer(declared: Xformers, torch: str, pythons: Iterable[str], cells: Iterable[Cell]) -> Offer:
    own = [cell for cell in cells if cell.packages[XFORMERS] == declared.version and not cell.forced]
    here = _with_torch(torch, own)
    answered = {cell.target for cell in here}
    counted = [*here, *(cell for cell in own if cell.target not in answered)]
    failures = {cell.target: cell for cell in counted if cell.verdict in FAILING}
    fitting = [python for python in pythons if within(python, SpecifierSet(declared.python))]
    return Offer(declared, fitting, list(failures.values()))


def _measured(package: str, cells: Iterable[Cell]) -> list[Measured]:
    ordered = sorted(cells, key=lambda cell: version_order(cell.packages[package]))
    groups = grouped(ordered, lambda one: (one.packages[package], one.device, one.cuda, one.python, bool(one.forced)))
    return [
        Measured(
            group[0].packages[package],
            group[0],
            mark(group),
            {name: mark(own) for name, own in grouped(group, lambda cell: cell.target).items()},
        )
        for group in groups.values()
    ]
