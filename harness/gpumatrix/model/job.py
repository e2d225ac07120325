"""What is planned: a target, the combination to install for it, and the device to run it on."""

from datetime import date
from enum import StrEnum

from msgspec import Struct

from gpumatrix.model.target import Target
from gpumatrix.model.words import CPU, Verdict


class Source(StrEnum):
    RELEASE = "release"
    ABSENT = "absent"
    HOST = "host"
    NIGHTLY = "nightly"
    URL = "url"  # a git ref, a wheel or a local folder


class Pin(Struct, frozen=True):
    """One value of one package's axis."""

    name: str
    value: str
    source: Source = Source.RELEASE
    extras: tuple[str, ...] = ()
    released: date | None = None
    forced: bool = False  # past other packages' bounds

    @property
    def requirement(self) -> str:
        name = f"{self.name}[{','.join(self.extras)}]" if self.extras else self.name
        return f"{name} @ {self.value}" if self.source is Source.URL else f"{name}=={self.value}"


class Combination(Struct, frozen=True):
    pins: tuple[Pin, ...] = ()
    requirements: tuple[str, ...] = ()  # all that is not an axis, the target's own dependencies included
    overrides: tuple[str, ...] = ()
    python: str | None = None  # a version or an interpreter's path; None leaves the choice to the lock
    requires_python: str | None = None
    cuda: str | None = None
    built_for: str | None = None  # the torch release that extensions are built for, where it differs on purpose
    as_of: date | None = None  # None is now
    undatable: bool = False  # the index gives no upload times to work `as_of` out from
    preferred: tuple[tuple[str, str], ...] = ()  # (name, version) to keep wherever nothing forces another

    def pin(self, name: str) -> Pin | None:
        return next((pin for pin in self.pins if pin.name == name), None)


class Build(Struct, frozen=True):
    """One of torch's builds."""

    torch: str
    cuda: str | None  # "cpu", a version, or None for whatever the package index serves
    from_pypi: bool = True


class Gpu(Struct, frozen=True):
    uuid: str
    name: str
    architecture: int  # 90 for sm_90
    memory: int
    driver: str


class Refusal(Struct, frozen=True):
    verdict: Verdict
    reason: str


class Job(Struct, frozen=True):
    target: Target
    combination: Combination
    build: Build | None = None  # None until torch's version is known, and where there is no torch
    gpu: Gpu | None = None  # stands for any GPU of this name
    note: str | None = None
    refusal: Refusal | None = None

    @property
    def device(self) -> str:
        return self.gpu.name if self.gpu else CPU


class LeftOut(Struct, frozen=True):
    target: str
    reason: str


class Plan(Struct, frozen=True):
    jobs: tuple[Job, ...]
    left_out: tuple[LeftOut, ...] = ()
    notices: tuple[str, ...] = ()
