"""Version-only locks for the built-in matrices, so that they mean the same everywhere and need no upload times."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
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
from gpumatrix.model.names import requirement

FOLDER = MATRICES / "locks"


class Shipped(msgspec.Struct, frozen=True):
    key: str
    rules: str
    python: str
    cut_off: CutOff
    packages: dict[str, str]


def shipped_lock(combination: Combination, *, dated_index: bool) -> Lock | None:
    by_python = {one.python: one for one in current(combination)}
    for python in pythons.candidates(combination.python, combination.requires_python) if by_python else ():
        if one := by_python.get(python.minor if isinstance(python, Interpreter) else python):
            if dated_index and not isinstance(python, Interpreter):
                break  # resolving for a Python that is here beats downloading one
            packages = {name: Locked(version) for name, version in one.packages.items()}
            # The date still matters to source archives, which take their build tools from the index.
            return Lock(pythons.obtain(python), platform_name(), packages, replace(one.cut_off, enforced=dated_index))
    return None


def current(combination: Combination) -> list[Shipped]:
    """Those made for this combination, at its date and under today's rules."""
    return [
        one
        for one in _all().get(timeless_key(combination), [])
        if (combination.undatable or one.cut_off.as_of == combination.as_of)
        and one.rules == _rules_key(combination, one.packages)
    ]


def timeless_key(combination: Combination) -> str:
    """Leaves out the interpreter, and whatever needs upload times to work out."""
    pins = [(pin.requirement, pin.forced) for pin in combination.pins]
    asked = (combination.requirements, combination.overrides, combination.requires_python, combination.preferred)
    return digest(pins, asked, platform_name())


def to_ship(combination: Combination, lock: Lock) -> Shipped:
    cut_off = replace(lock.cut_off, as_of=lock.cut_off.as_of or datetime.now(UTC).date())
    made_under = _rules_key(combination, lock.versions)
    return Shipped(timeless_key(combination), made_under, lock.interpreter.minor, cut_off, lock.versions)


def write_shipped(path: Path, locks: Iterable[Shipped]) -> None:
    lines = {msgspec.json.encode(one, order="deterministic") + b"\n" for one in locks}
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"".join(sorted(lines)))


def _rules_key(combination: Combination, versions: Mapping[str, str]) -> str:
    """Of the rules that had a say, so that a new rule outdates only the locks that it touches."""
    applying = rules.applying(combination, versions)
    heard = [rule for rule in applying if rule.add or requirement(rule.limit or "").name in versions]
    return digest(sorted(f"{rule.add} {rule.limit}" for rule in heard))[:8]


@cache
def _all() -> dict[str, list[Shipped]]:
    found: dict[str, list[Shipped]] = {}
    for path in sorted(FOLDER.glob("*.jsonl")):
        for one in msgspec.json.Decoder(Shipped).decode_lines(path.read_bytes()):
            found.setdefault(one.key, []).append(one)
    return found
