"""What `explain` and `check` answer from, and the shape of their answers."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from gpumatrix.advise.advice import Advice, advise
from gpumatrix.advise.standing import Versions
from gpumatrix.machine.paths import PUBLISHED
from gpumatrix.model.cell import Cell
from gpumatrix.model.target import Header, Target
from gpumatrix.model.words import Category, Kind
from gpumatrix.plan.targets import corpus
from gpumatrix.results.load import load_cells
from gpumatrix.results.releases import Releases, read_releases
from gpumatrix.results.trials import own_packages


class Match(Struct, frozen=True, kw_only=True):
    case: str
    report: str | None
    category: Category
    kind: Kind
    summary: str
    cause: str | None
    advice: str
    details: Advice
    error: str | None = None  # explain: the words that matched
    same_error: tuple[str, ...] = ()  # explain: the other causes of those words
    check: str | None = None  # explain: the command that tells them apart
    breaks_stack: bool = False  # check: it needs no particular feature to show
    seen_here: bool = False  # check: it showed in this very environment


class Knowledge(Struct, frozen=True):
    cases: Sequence[Target]
    cells: Sequence[Cell]
    releases: Releases

    @property
    def packages(self) -> set[str]:
        return {name for case in self.cases for name in own_packages(case)}

    def match(self, case: Target, versions: Versions) -> Match:
        header = case.header or Header()
        advice = advise(self.cells, case, self.releases, versions)
        return Match(
            case=case.name,
            report=header.report,
            category=header.category,
            kind=header.kind,
            summary=case.summary,
            cause=header.cause,
            advice=advice.line,
            details=advice,
        )


def load_knowledge(results: Sequence[Path]) -> Knowledge:
    """From the published results, unless others are named."""
    folders = results or [folder for folder in [PUBLISHED] if folder.is_dir()]
    return Knowledge(corpus(), load_cells(folders) if folders else [], read_releases(folders))
