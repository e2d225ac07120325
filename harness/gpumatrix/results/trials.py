"""The cells of one case -> what each environment says about its bug."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from gpumatrix.model.cell import Cell
from gpumatrix.model.names import requirement, version
from gpumatrix.model.target import Header, Target
from gpumatrix.model.words import RAN, Verdict

ABSENT = "absent"
SETTINGS = ("python", "cuda", "built-for")  # axes that are not packages
_ANY_FAILURE = frozenset({Verdict.FAILED, Verdict.UNIMPORTABLE, Verdict.CRASHED})


class Finding(StrEnum):
    AFFECTED = "affected"  # a test reproduced this bug
    CLEAR = "clear"  # every test passed
    NEITHER = "neither"  # another failure, or tests that did not run: no evidence for or against


class Trial(Struct, frozen=True):
    """All the tests of a case in one environment on one device, without those that show a workaround."""

    finding: Finding
    versions: dict[str, str]  # of the case's own packages and of every axis
    axes: frozenset[str]  # those of `versions` that were pinned; the others moved with the cut-off date
    cells: tuple[Cell, ...]

    @property
    def device(self) -> str:
        return self.cells[0].device

    @property
    def stand_ins(self) -> frozenset[str]:
        return frozenset(stand_in for cell in self.cells for stand_in in cell.stand_ins)

    @property
    def failed_at_import(self) -> bool:
        """Tests are functions, so a frame at module level is that of an import."""
        return any(", in <module>" in (cell.traceback or "") for cell in self.cells)


def public(text: str) -> str:
    """2.4.1+cu121 is release 2.4.1."""
    parsed = version(text)
    return parsed.public if parsed else text


def library(case: Target) -> str:
    return Path(case.path).parent.name


def own_packages(case: Target) -> list[str]:
    header = case.header or Header()
    names = [requirement(text).name for text in (*case.dependencies, *filter(None, [header.fixed_in]))]
    return list(dict.fromkeys(names))


def trials(cells: Iterable[Cell], case: Target) -> list[Trial]:
    """`cells` are merged, and may hold those of other cases."""
    own = [cell for cell in cells if cell.target == case.name and cell.environment]
    workarounds = {cell.test for cell in own if cell.workaround}
    # A test that never runs on a device, as one that needs a GPU, is not held against the releases there.
    runs = {(cell.device, cell.test) for cell in own if cell.verdict is not Verdict.SKIPPED}
    names = dict.fromkeys([*own_packages(case), *(name for cell in own for name in cell.combination)])
    # A check with no signatures is about any failure.
    shows_bug = {Verdict.REPRODUCED} if case.header and case.header.signatures else _ANY_FAILURE
    places: dict[tuple[str | None, str], list[Cell]] = defaultdict(list)
    for cell in own:
        places[cell.environment, cell.device].append(cell)
    found = []
    for place in places.values():
        counted = [cell for cell in place if cell.test not in workarounds and (cell.device, cell.test) in runs]
        if not any(cell.verdict in RAN for cell in counted):
            continue
        is_whole = len({cell.test for cell in place}) >= max(cell.collected for cell in place)
        if any(cell.verdict in shows_bug for cell in counted):
            finding = Finding.AFFECTED
        elif is_whole and all(cell.verdict is Verdict.PASS for cell in counted):
            finding = Finding.CLEAR
        else:
            finding = Finding.NEITHER
        versions = {name: _value(counted[0], name) for name in names}
        found.append(Trial(finding, versions, frozenset(counted[0].combination), tuple(counted)))
    return found


def having(found: Sequence[Trial], finding: Finding) -> list[Trial]:
    return [trial for trial in found if trial.finding is finding]


def _value(cell: Cell, name: str) -> str:
    if name == "python":
        return ".".join((cell.python or ABSENT).split(".")[:2])
    if name == "cuda":
        return cell.cuda or "cpu"
    if name == "built-for":
        return cell.combination.get(name) or _value(cell, "torch")
    return public(cell.combination.get(name) or cell.packages.get(name, ABSENT))
