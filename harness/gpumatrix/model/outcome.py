"""What was observed of one process, before any judgement."""

from typing import Literal

from msgspec import Struct


class Frame(Struct, frozen=True):
    file: str
    line: int
    function: str
    source: str = ""


class Raised(Struct, frozen=True):
    name: str
    message: str
    classes: tuple[str, ...] = ()  # the qualified names of its class and bases
    frames: tuple[Frame, ...] = ()  # outermost first
    module: str | None = None  # of an ImportError


class WorkerReport(Struct, frozen=True):
    """What the worker wrote, as far as it got."""

    tests: tuple[str, ...] = ()  # all that were collected
    test: str | None = None  # the one that this process ran
    workaround: bool = False
    stand_ins: tuple[str, ...] = ()
    phases: dict[str, Literal["passed", "failed", "skipped"]] = {}
    raised: tuple[Raised, ...] = ()  # the exception, then its causes
    skipped: str | None = None
    trouble: str | None = None  # the worker could not do its own job
    finished: bool = False
    used_gpu: bool = False
    forked: bool = False  # from a process that collected the tests
    unshared: str | None = None  # why a forked cell might not go as a fresh one would; it then has no outcome
    lazy_imports: tuple[str, ...] = ()
    late_imports: tuple[str, ...] = ()  # and the large parts of torch
    inputs: dict[str, str | None] = {}  # local files that it loaded or looked for -> their hashes


class Outcome(Struct, frozen=True):
    report: WorkerReport | None  # None if the worker never started
    exit_code: int | None  # negative for a signal; None past the time limit
    seconds: float
    limit: float
    output: str = ""  # the end of it
    trouble: str | None = None  # seen from outside: a full disk, a lost GPU
    forked: bool = False
