"""For each build of torch, the newest release of each library with which the health checks passed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version, version_order
from gpumatrix.model.target import Target
from gpumatrix.model.words import Kind, Verdict
from gpumatrix.plan.combine import listed_packages
from gpumatrix.report.site.marks import Mark, device_order, mark


class Newest(Struct, frozen=True):
    passing: tuple[str, Mark] | None
    failing: tuple[str, Mark] | None  # the newest release that was checked, if it failed


class Stack(Struct, frozen=True):
    torch: str
    cuda: str | None
    device: str
    own: Mark | None  # of the checks that need nothing but torch
    libraries: dict[str, Newest]


def healthy_stacks(cells: Iterable[Cell], cases: Mapping[str, Target]) -> list[Stack]:
    builds: dict[tuple[str, str | None, str], list[Cell]] = defaultdict(list)
    for cell in cells:
        # A check skips what this device cannot do at all; an aborted one leaves its release unproven.
        counts = cell.kind is Kind.HEALTH and cell.verdict not in (Verdict.SKIPPED, Verdict.UNINSTALLABLE)
        if counts and "torch" in cell.packages and not (cell.workaround or cell.forced):
            builds[cell.packages["torch"], cell.cuda, cell.device].append(cell)
    newest_first = sorted(builds, key=lambda build: (version_order(build[0]), build[1] or ""), reverse=True)
    return [_stack(*build, builds[build], cases) for build in sorted(newest_first, key=lambda b: device_order(b[2]))]


def _stack(torch: str, cuda: str | None, device: str, cells: Sequence[Cell], cases: Mapping[str, Target]) -> Stack:
    listed = {name: listed_packages(cases[name]) for name in {cell.target for cell in cells} if name in cases}
    own = []
    releases: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        libraries = ((listed.get(cell.target) or set(cell.combination)) - {"torch"}) & set(cell.packages)
        own += [] if libraries else [cell]
        for name in libraries:
            releases[name][cell.packages[name]].append(cell)
    return Stack(torch, cuda, device, mark(own) if own else None, {name: _newest(releases[name]) for name in releases})


def _newest(releases: Mapping[str, Sequence[Cell]]) -> Newest:
    finals = [name for name in releases if (parsed := version(name)) and not parsed.is_prerelease]
    marks = [(name, mark(releases[name])) for name in sorted(finals, key=version_order, reverse=True)]
    passing = next((one for one in marks if one[1].state == "pass"), None)
    return Newest(passing, marks[0] if marks and marks[0][1].state == "fail" else None)
