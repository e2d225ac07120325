"""Version-only locks for the built-in matrices, so that they mean the same everywhere and need no upload times."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gpumatrix.envs import pythons, rules
from gpumatrix.machine.host import platform_name
from gpumatrix.machine.paths import MATRICES
from gpumatrix.model.digest import digest
from gpumatrix.model.job import Combination
from gpumatrix.model.lock import CutOff, Interpreter, Lock, Locked

FOLDER = MATRICES / "locks"


class _Shipped(msgspec.Struct, frozen=True):
    key: str
    python: str
    cut_off: CutOff
    packages: dict[str, str]


def shipped_lock(combination: Combination) -> Lock | None:
    found = [
        one
        for one in _all().get(key(combination), [])
        if combination.undatable or one.cut_off.as_of == combination.as_of
    ]
    if not found or not (combination.undatable or combination.as_of):
        return None
    by_python = {one.python: one for one in found}
    for python in pythons.candidates(combination.python, combination.requires_python):
        if one := by_python.get(python.minor if isinstance(python, Interpreter) else python):
            if not isinstance(python, Interpreter) and not combination.undatable:
                break  # resolving for a Python that is here beats downloading one
            packages = {name: Locked(version) for name, version in one.packages.items()}
            # Source archives take their build tools from the same index.
            cut_off = replace(one.cut_off, enforced=False) if combination.undatable else one.cut_off
            return Lock(pythons.obtain(python), platform_name(), packages, cut_off)
    return None


def key(combination: Combination) -> str:
    """Leaves out whatever needs upload times to work out."""
    pins = tuple(replace(pin, released=None) for pin in combination.pins)
    timeless = replace(combination, pins=pins, as_of=None, undatable=False, python=None, cuda=None, built_for=None)
    return digest(timeless, platform_name(), [(rule.when, rule.add, rule.limit) for rule in rules.rules()])


def write_shipped(path: Path, locks: Iterable[tuple[Combination, Lock]]) -> None:
    lines = {
        msgspec.json.encode(
            _Shipped(key(combination), lock.interpreter.minor, lock.cut_off, lock.versions), order="sorted"
        )
        for combination, lock in locks
    }
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"".join(line + b"\n" for line in sorted(lines)))


@cache
def _all() -> dict[str, list[_Shipped]]:
    found: dict[str, list[_Shipped]] = {}
    for path in sorted(FOLDER.glob("*.jsonl")):
        for one in msgspec.json.Decoder(_Shipped).decode_lines(path.read_bytes()):
            found.setdefault(one.key, []).append(one)
    return found
