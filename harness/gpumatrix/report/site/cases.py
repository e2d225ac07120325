"""What the pages say of each case."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.advise.advice import Advice, advise
from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version_order
from gpumatrix.model.target import Header, Target
from gpumatrix.model.words import FAILING, RAN, Kind, Verdict
from gpumatrix.report.site.links import place_id
from gpumatrix.report.site.marks import Mark, device_order, grouped, mark
from gpumatrix.report.wording import brief
from gpumatrix.results.ranges import History, histories
from gpumatrix.results.releases import Releases
from gpumatrix.results.trials import Finding, Trial

ERRORS_SHOWN = 3
PLACES_SHOWN = 100
OWN_FILES = "your files"


class Strip(Struct, frozen=True):
    """The releases of one package, with the other deciding packages held."""

    device: str
    package: str
    held: dict[str, str]
    releases: dict[str, Mark]


class Place(Struct, frozen=True):
    sample: Cell
    tests: dict[str | None, tuple[Verdict, Mark]]


class Case(Struct, frozen=True, kw_only=True):
    name: str
    library: str
    summary: str = ""
    header: Header = Header()
    source: str | None = None
    advice: Advice | None = None  # None for a health check and for a user's own file
    strips: list[Strip] = []
    errors: list[Cell]
    evidence: list[Mark]  # one for each device
    tests: dict[str | None, bool]  # -> whether it shows a workaround
    stand_ins: list[str]
    axes: list[str]
    places: list[Place]
    place_count: int


def described(cells: Iterable[Cell], corpus: Mapping[str, Target], releases: Releases) -> list[Case]:
    by_target = grouped(cells, lambda cell: cell.target)
    health = [cell for own in by_target.values() for cell in own if cell.kind is Kind.HEALTH]
    own_files = [_measurements(name, own) for name, own in by_target.items() if name not in corpus]
    return [*own_files, *(_case(target, by_target.get(name, []), health, releases) for name, target in corpus.items())]


def _case(target: Target, own: list[Cell], health: list[Cell], releases: Releases) -> Case:
    header = target.header or Header()
    return replace(
        _measurements(target.name, own),
        library=Path(target.path).parent.name,
        summary=target.summary,
        header=header,
        source=Path(target.path).read_text("utf-8"),
        advice=None if header.kind is Kind.HEALTH else advise([*own, *health], target, releases),
        strips=[strip for one in histories(own, target, releases) if one.packages for strip in _strips(one)],
    )


def _measurements(name: str, cells: Sequence[Cell]) -> Case:
    axes = sorted({axis for cell in cells for axis in cell.combination}, key=lambda axis: (axis != "torch", axis))
    places = sorted(
        grouped(cells, place_id).values(),
        key=lambda its: [version_order(its[0].combination.get(axis, "")) for axis in axes],
        reverse=True,
    )
    ran = grouped((cell for cell in cells if cell.verdict in RAN and not cell.workaround), lambda cell: cell.device)
    return Case(
        name=name,
        library=OWN_FILES,
        errors=_errors(cells),
        evidence=[mark(ran[device]) for device in sorted(ran, key=device_order)],
        tests={cell.test: cell.workaround for cell in cells},
        stand_ins=sorted({one for cell in cells for one in cell.stand_ins}),
        axes=axes,
        places=[
            Place(its[0], {test: _verdict(same) for test, same in grouped(its, lambda cell: cell.test).items()})
            for its in places[:PLACES_SHOWN]
        ],
        place_count=len(places),
    )


def _verdict(cells: Sequence[Cell]) -> tuple[Verdict, Mark]:
    """One test has two cells in a place where it ran with a stand-in and without."""
    return max(cells, key=lambda cell: cell.verdict in FAILING).verdict, mark(cells)


def _errors(cells: Iterable[Cell]) -> list[Cell]:
    """The commonest. A case's page shows its own error, not whatever else befell it."""
    has_own = [cell for cell in cells if cell.kind in (None, Kind.HEALTH) or cell.verdict is Verdict.REPRODUCED]
    failed = (cell for cell in has_own if cell.verdict in FAILING and cell.error and not cell.workaround)
    alike = grouped(failed, lambda cell: re.sub(r"\d+", "0", brief(cell.error or "")))
    return [same[0] for same in sorted(alike.values(), key=len, reverse=True)[:ERRORS_SHOWN]]


def _strips(history: History) -> list[Strip]:
    package, *others = history.packages
    ordered = sorted(history.trials, key=lambda one: [version_order(one.versions[name]) for name in (*others, package)])
    return [
        Strip(
            history.device,
            package,
            dict(zip(others, held, strict=True)),
            {release: _finding(same) for release, same in grouped(line, lambda trial: trial.versions[package]).items()},
        )
        for held, line in grouped(ordered, lambda trial: tuple(trial.versions[name] for name in others)).items()
    ]


def _finding(trials: Sequence[Trial]) -> Mark:
    findings = {trial.finding for trial in trials}
    state = "fail" if Finding.AFFECTED in findings else "pass" if findings == {Finding.CLEAR} else "unclear"
    return mark([cell for trial in trials for cell in trial.cells], state)
