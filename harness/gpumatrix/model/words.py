"""The closed vocabularies."""

from enum import StrEnum

CPU = "cpu"


class Verdict(StrEnum):
    PASS = "pass"
    REPRODUCED = "reproduced"
    FAILED = "failed"
    UNIMPORTABLE = "unimportable"
    CRASHED = "crashed"
    TIMED_OUT = "timed-out"
    FLAKY = "flaky"
    UNINSTALLABLE = "uninstallable"
    SKIPPED = "skipped"
    ABORTED = "aborted"


REUSABLE = frozenset({Verdict.PASS, Verdict.REPRODUCED, Verdict.FAILED, Verdict.UNIMPORTABLE})
UNEXPECTED = frozenset({Verdict.FAILED, Verdict.UNIMPORTABLE, Verdict.CRASHED, Verdict.TIMED_OUT, Verdict.FLAKY})
FAILING = UNEXPECTED | {Verdict.REPRODUCED}
RAN = FAILING | {Verdict.PASS}
NO_EVIDENCE = frozenset({Verdict.SKIPPED, Verdict.ABORTED})


class Category(StrEnum):
    DTYPE = "dtype"
    MASK_SIZE = "mask-size"
    INT4_PACK = "int4-pack"
    ABI = "abi"
    API = "api"
    WRONG_RESULT = "wrong-result"
    GPU_ARCH = "gpu-arch"
    OOM = "oom"
    OTHER = "other"


class Kind(StrEnum):
    BUG = "bug"
    MISMATCH = "mismatch"
    USAGE = "usage"
    HEALTH = "health"


class Isolation(StrEnum):
    FORK = "fork"
    FRESH = "fresh"


class DeviceChoice(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
