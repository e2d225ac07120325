"""One case in one environment on one kind of device: the stored record."""

from datetime import date, datetime

from msgspec import Struct

from gpumatrix.model.words import Category, Isolation, Kind, Verdict

FORMAT = 1


class Judgement(Struct, frozen=True):
    verdict: Verdict
    category: Category | None = None
    error: str | None = None
    traceback: str | None = None


class Cell(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """docs/results.md describes each field."""

    format: int
    target: str
    test: str | None = None
    combination: dict[str, str]
    device: str
    verdict: Verdict
    category: Category | None = None
    error: str | None = None
    stand_ins: tuple[str, ...] = ()
    note: str | None = None
    idle_gpu: str | None = None  # the GPU that it was given, where torch ran nothing and `device` is therefore the CPU
    spare: bool = False  # run in a budget's spare time: evidence, but not part of any night's comparison

    kind: Kind | None = None
    checks: Category = Category.OTHER
    report: str | None = None
    workaround: bool = False

    as_of: date
    added: tuple[str, ...] = ()  # requirements beside the target's own and the axes
    forced: tuple[str, ...] = ()
    python: str | None = None
    platform: str
    cuda: str | None = None
    driver: str | None = None
    packages: dict[str, str]
    origins: dict[str, str] = {}
    environment: str | None = None

    time: datetime
    seconds: float = 0.0
    isolation: Isolation = Isolation.FRESH
    source_hash: str
    key: str | None = None
    inputs: dict[str, str | None] = {}
    collection: str | None = None
    collected: int = 1
    traceback: str | None = None

    reused: bool = False  # never stored

    @property
    def case(self) -> str:
        return f"{self.target}::{self.test}" if self.test else self.target
