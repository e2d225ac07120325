"""What to do about one case. The page, `explain` and `check` all take their advice from here."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.advise.companions import install, refit
from gpumatrix.advise.standing import Standing, Versions, standing
from gpumatrix.advise.way_out import Evidence, Move, best_move
from gpumatrix.advise.wording import DECLARED, evidence_text, fixed_text, range_text
from gpumatrix.model.cell import Cell
from gpumatrix.model.target import Header, Target
from gpumatrix.model.words import FAILING, Category, Kind, Verdict
from gpumatrix.results.ranges import History, Latest, Range, histories
from gpumatrix.results.releases import Releases
from gpumatrix.results.trials import ABSENT, Finding, having, library, public


class WayOut(Struct, frozen=True):
    command: str
    pins: dict[str, str]  # measured: every test of the case passed on them
    companions: dict[str, str]  # declared: they must move with the pins
    is_fix: bool  # otherwise it only avoids the bug
    measured_with: dict[str, str]
    evidence: str  # "measured on a CPU, not a GPU, with a stand-in"
    stand_ins: tuple[str, ...]
    notes: tuple[str, ...]


class Advice(Struct, frozen=True, kw_only=True):
    """Plain data: msgspec encodes it as it is."""

    line: str = ""  # the whole advice in one line, with its evidence
    standing: Standing = Standing.UNKNOWN
    way_out: WayOut | None = None
    no_way_out: str | None = None  # why there is none
    declared: str | None = None  # a command that fits an extension to the installed torch; not measured
    workaround: str | None = None
    device: str | None = None
    evidence: str | None = None  # of the failures
    at_import: bool = False
    affected: tuple[str, ...] = ()  # `ranges` in words
    ranges: tuple[Range, ...] = ()
    fixed: str | None = None  # `first_fixed` and `latest` in words
    package: str | None = None
    first_fixed: str | None = None
    latest: Latest = Latest.UNKNOWN


def advise(cells: Sequence[Cell], case: Target, releases: Releases, versions: Versions | None = None) -> Advice:
    """`cells` are merged and may hold other cases' too: health checks tell which neighbours a release works with."""
    header = case.header or Header()
    versions = {name: public(value) for name, value in (versions or {}).items()}
    seen = [one for one in histories(cells, case, releases) if one.ranges]
    if seen:
        advice = _from_results(seen, case, versions, _healthy(cells))
    else:
        advice = Advice(no_way_out="It was not reproduced in these results, so no version is advised.")
    # An extension should follow torch. Where no such move was measured, its makers' word is the next best.
    keeps_torch = advice.way_out and "torch" not in advice.way_out.pins
    declared = refit(library(case), versions) if header.category is Category.ABI and not keeps_torch else None
    advice = replace(advice, declared=declared, workaround=header.workaround)
    return replace(advice, line=_line(header, advice))


def _from_results(seen: list[History], case: Target, versions: Versions, healthy: list[Versions]) -> Advice:
    fixed_in = (case.header or Header()).fixed_in
    failures = [trial for one in seen for trial in having(one.trials, Finding.AFFECTED)]
    moves = [(one, best_move(Evidence(one, fixed_in, failures, healthy), versions)) for one in seen]
    history, move = min(moves, key=lambda pair: (not (pair[1] and pair[1].is_fix), pair[1] is None))
    stands = min((standing(one, case, versions) for one in seen), key=list(Standing).index)
    # Where the versions already lie outside the ranges, no move between measured ones answers the error.
    way_out = _way_out(move, versions) if move and stands is not Standing.OUTSIDE else None
    stand_ins = (name for trial in having(history.trials, Finding.AFFECTED) for name in trial.stand_ins)
    evidence = evidence_text(history.device, stand_ins)
    return Advice(
        standing=stands,
        way_out=way_out,
        no_way_out=None if way_out else _why_none(stands, evidence),
        device=history.device,
        evidence=evidence,
        at_import=all(trial.failed_at_import for trial in failures),
        affected=tuple(map(range_text, history.ranges)),
        ranges=history.ranges,
        fixed=fixed_text(history, fixed_in),
        package=history.packages[0],
        first_fixed=history.first_fixed,
        latest=history.latest,
    )


def _healthy(cells: Sequence[Cell]) -> list[Versions]:
    checks = [cell for cell in cells if cell.kind is Kind.HEALTH]
    failing = {cell.environment for cell in checks if cell.verdict in FAILING}
    passing = (cell for cell in checks if cell.verdict is Verdict.PASS and cell.environment not in failing)
    return list({cell.environment: cell.combination for cell in passing}.values())


def _way_out(move: Move, versions: Versions) -> WayOut:
    steps = install(move.pins, versions)
    stand_ins = move.success.stand_ins | move.failure.stand_ins
    return WayOut(
        command=steps.command,
        pins=move.pins,
        companions=steps.companions,
        is_fix=move.is_fix,
        measured_with={name: value for name, value in move.success.versions.items() if value != ABSENT},
        evidence=evidence_text(move.success.device, stand_ins),
        stand_ins=tuple(sorted(stand_ins)),
        notes=steps.notes,
    )


def _why_none(stands: Standing, evidence: str) -> str:
    if stands is Standing.OUTSIDE:
        return f"These versions lie outside the affected range ({evidence}), so no others are advised."
    return f"No release is known to fix it ({evidence})."


def _line(header: Header, advice: Advice) -> str:
    """After a command, the remark is a shell comment, so that the whole line can be pasted."""
    if advice.declared:
        return f"{advice.declared}  # {DECLARED}"
    way_out = advice.way_out
    is_placed = advice.standing in (Standing.MEASURED, Standing.INFERRED)
    affected = f"affects {'; '.join(advice.affected)}" if advice.affected and not is_placed else None
    if way_out is None:
        return " ".join(filter(None, [header.workaround, advice.no_way_out, affected and f"It {affected}."]))
    remarks = [f"{'fixes' if way_out.is_fix else 'avoids'} it", way_out.evidence, *filter(None, [affected])]
    pasted = f"{way_out.command}  # {'; '.join(remarks)}"
    if header.kind is Kind.USAGE and header.workaround and not way_out.is_fix:
        return f"{header.workaround} Or: {pasted}"
    return pasted
