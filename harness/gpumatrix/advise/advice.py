"""What to do about one case. The page, `explain` and `check` all take their advice from here."""

from collections.abc import Sequence

from msgspec import Struct

from gpumatrix.advise.companions import install
from gpumatrix.advise.standing import Standing, Versions, standing
from gpumatrix.advise.way_out import Evidence, Move, best_move
from gpumatrix.advise.wording import evidence_text, fixed_text, range_text
from gpumatrix.model.cell import Cell
from gpumatrix.model.target import Header, Target
from gpumatrix.model.words import Kind
from gpumatrix.results.ranges import Latest, Range, histories
from gpumatrix.results.releases import Releases
from gpumatrix.results.trials import ABSENT, Finding, having, public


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

    line: str  # the whole advice in one line, with its evidence
    standing: Standing = Standing.UNKNOWN
    way_out: WayOut | None = None
    workaround: str | None = None
    device: str | None = None
    evidence: str | None = None  # of the failures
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
    if not seen:
        line = " ".join(filter(None, [header.workaround, "Not reproduced in these results, so no version is advised."]))
        return Advice(line=line, workaround=header.workaround)
    failures = [trial for one in seen for trial in having(one.trials, Finding.AFFECTED)]
    moves = [(one, best_move(Evidence(one, header.fixed_in, failures, cells), versions)) for one in seen]
    history, move = min(moves, key=lambda pair: (not (pair[1] and pair[1].is_fix), pair[1] is None))
    stands = min((standing(one, case, versions) for one in seen), key=list(Standing).index)
    way_out = _way_out(move, versions) if move else None
    stand_ins = (name for trial in having(history.trials, Finding.AFFECTED) for name in trial.stand_ins)
    evidence = evidence_text(history.device, stand_ins)
    return Advice(
        line=_line(header, way_out, evidence),
        standing=stands,
        way_out=way_out,
        workaround=header.workaround,
        device=history.device,
        evidence=evidence,
        affected=tuple(map(range_text, history.ranges)),
        ranges=history.ranges,
        fixed=fixed_text(history, header.fixed_in),
        package=history.packages[0],
        first_fixed=history.first_fixed,
        latest=history.latest,
    )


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


def _line(header: Header, way_out: WayOut | None, evidence: str) -> str:
    if way_out is None:
        return " ".join(filter(None, [header.workaround, f"No release is known to fix it ({evidence})."]))
    # The remark is a shell comment, so the whole line can be pasted.
    pasted = f"{way_out.command}  # {'fixes' if way_out.is_fix else 'avoids'} it; {way_out.evidence}"
    if header.kind is Kind.USAGE and header.workaround and not way_out.is_fix:
        return f"{header.workaround} Or: {pasted}"
    return pasted
