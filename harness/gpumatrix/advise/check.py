"""Versions, and what was seen of a live environment -> the known failures that apply."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.advise.explain import explain
from gpumatrix.advise.knowledge import Knowledge, Match
from gpumatrix.advise.live import Live
from gpumatrix.advise.observed import Observed, of_environment, of_pins
from gpumatrix.advise.patterns import ALSO_READ
from gpumatrix.advise.pinned import Pinned
from gpumatrix.advise.standing import Standing, Versions, in_bounds
from gpumatrix.advise.wording import evidence_text
from gpumatrix.model.cell import Cell
from gpumatrix.model.job import Gpu
from gpumatrix.model.names import version_order
from gpumatrix.model.target import Target
from gpumatrix.model.words import FAILING, RAN, Category, Kind
from gpumatrix.results.trials import SETTINGS, Finding, having, own_packages, public, trials

# A requirements file gets these without naming them.
_BROUGHT_BY_OTHERS = frozenset({"torch", "numpy", "triton", "huggingface-hub", "transformers", "accelerate"})
_NEVER_JUDGED = frozenset({"safetensors", "tokenizers", "trl", "deepspeed", "vllm", "torchaudio"})


class Checked(Struct, frozen=True, kw_only=True):
    source: str
    packages: dict[str, str]
    settings: dict[str, str]
    observed: list[Observed]
    matches: list[Match]  # measured or inferred; those that break the stack first
    possible: list[str]  # cases whose range ends at releases not run, on this side
    healthy: dict[str, str]  # health checks that passed with these very versions, and where
    unknown: dict[str, str]  # packages whose version was never run or is not pinned, and which of the two
    cells: list[Cell] = []  # of --run

    @property
    def is_broken(self) -> bool:
        return any(one.is_broken for one in self.observed) or any(match.breaks_stack for match in self.matches)


def runnable(cases: Sequence[Target], versions: Versions, assumed: frozenset[str] = frozenset()) -> list[Target]:
    return [case for case in cases if set(own_packages(case)) <= {*versions, *assumed} and in_bounds(case, versions)]


def check_pinned(source: str, pinned: Pinned, knowledge: Knowledge) -> Checked:
    versions = {name: public(value) for name, value in pinned.versions.items()}
    assumed = frozenset(pinned.unpinned) | (frozenset() if pinned.is_whole else _BROUGHT_BY_OTHERS)
    checked = _from_results(source, pinned.versions, assumed, of_pins(versions), knowledge)
    unpinned = {name: "not pinned" for name in pinned.unpinned if name in knowledge.packages}
    return replace(checked, unknown=checked.unknown | unpinned)


def check_live(live: Live, gpus: Sequence[Gpu], knowledge: Knowledge) -> Checked:
    versions = {name: public(value) for name, value in live.versions.items()}
    checked = _from_results(live.python, live.versions, frozenset(), of_environment(live, versions, gpus), knowledge)
    failed = {load.package: load.traceback for load in live.loads if load.traceback}
    causes = [match.case for text in failed.values() for match in explain(text, knowledge, versions).matches[:1]]
    seen = [_seen_here(knowledge.match(case, versions), True) for case in knowledge.cases if case.name in causes]
    loaded = {load.package for load in live.loads} - set(failed)

    def is_settled(case: Target) -> bool:
        """The real loader and the real GPU know better than a range. That flash-attn loads proves too little."""
        header = case.header
        if case.name in causes or (header and header.category is Category.GPU_ARCH and live.build and gpus):
            return True
        packages = {name for name in own_packages(case) if not name.startswith("nvidia-")}
        return bool(header and header.category is Category.ABI and not header.builds_extension and packages <= loaded)

    return _with(checked, seen, settled={case.name for case in knowledge.cases if is_settled(case)})


def with_run(checked: Checked, cells: list[Cell], knowledge: Knowledge) -> Checked:
    """What a case did in this very environment replaces what the results say of it."""
    versions = checked.packages | checked.settings
    seen, settled, healthy = [], set(), dict(checked.healthy)
    for case in knowledge.cases:
        found = trials(cells, case)
        if affected := having(found, Finding.AFFECTED):
            match = knowledge.match(case, versions)
            failure = next(cell for cell in affected[0].cells if cell.verdict in FAILING)
            breaks = _breaks_stack(match, affected[0].failed_at_import)
            seen.append(replace(_seen_here(match, breaks), error=failure.error))
            healthy.pop(case.name, None)
        elif not found or len(having(found, Finding.CLEAR)) < len(found):
            continue
        elif case.header and case.header.kind is Kind.HEALTH:
            healthy[case.name] = evidence_text(found[0].device, found[0].stand_ins)
        settled.add(case.name)
    return replace(_with(checked, seen, settled), cells=cells, healthy=healthy)


def _from_results(
    source: str, written: Versions, assumed: frozenset[str], observed: list[Observed], knowledge: Knowledge
) -> Checked:
    versions = {name: public(value) for name, value in written.items()}
    cases = runnable(knowledge.cases, versions, assumed)
    if "flash-attn" not in {*versions, *assumed}:
        cases = [case for case in cases if not (case.header and case.header.builds_extension)]
    found = [knowledge.match(case, versions) for case in cases]
    applying = [match for match in found if match.details.standing in (Standing.MEASURED, Standing.INFERRED)]
    shown = {*knowledge.packages, *ALSO_READ} - set(SETTINGS)
    packages = {name: value for name, value in sorted(written.items()) if name in shown}
    ran = [cell for cell in knowledge.cells if cell.verdict in RAN]
    environments = {cell.environment: cell.packages for cell in ran}.values()
    return Checked(
        source=source,
        packages=packages,
        settings={name: value for name, value in written.items() if name in SETTINGS},
        observed=observed,
        matches=_in_order([replace(one, breaks_stack=_breaks_stack(one, one.details.at_import)) for one in applying]),
        possible=[match.case for match in found if match.details.standing is Standing.POSSIBLE],
        healthy=dict(_healthy(cases, versions, knowledge, {match.case for match in applying})),
        unknown={
            name: "never run"
            for name in packages
            if name not in _NEVER_JUDGED and not any(_same(one.get(name, ""), versions[name]) for one in environments)
        },
    )


def _healthy(
    cases: list[Target], versions: Versions, knowledge: Knowledge, failing: set[str]
) -> Iterator[tuple[str, str]]:
    for case in cases:
        if case.header and case.header.kind is Kind.HEALTH and case.name not in failing:
            for trial in having(trials(knowledge.cells, case), Finding.CLEAR):
                if all(_same(trial.versions[name], versions.get(name, "")) for name in own_packages(case)):
                    yield case.name, evidence_text(trial.device, trial.stand_ins)


def _breaks_stack(match: Match, at_import: bool) -> bool:
    """A case about one architecture fails beside any GPU, so only the look at the real one can gate."""
    if match.kind is Kind.USAGE or (match.category is Category.GPU_ARCH and match.kind is not Kind.HEALTH):
        return False
    return at_import or match.kind is Kind.HEALTH or match.category is Category.ABI


def _seen_here(match: Match, breaks_stack: bool) -> Match:
    return replace(match, breaks_stack=breaks_stack, seen_here=True)


def _with(checked: Checked, seen: list[Match], settled: set[str]) -> Checked:
    kept = [match for match in checked.matches if match.case not in settled]
    possible = [name for name in checked.possible if name not in settled]
    return replace(checked, matches=_in_order([*seen, *kept]), possible=possible)


def _in_order(matches: list[Match]) -> list[Match]:
    return sorted(
        matches,
        key=lambda one: (
            not one.breaks_stack,
            not one.seen_here,
            one.details.standing is not Standing.MEASURED,
            one.case,
        ),
    )


def _same(one: str, other: str) -> bool:
    return version_order(public(one))[:2] == version_order(public(other))[:2] and bool(one and other)
