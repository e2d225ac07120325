"""A time budget: what goes first, what spare time is for, and stopping."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence

from gpumatrix.model.cell import Cell
from gpumatrix.model.errors import UsageError
from gpumatrix.model.job import Job, Source
from gpumatrix.model.words import CPU, RAN, Kind, Verdict
from gpumatrix.results.lineage import kind_of_device
from gpumatrix.run.records import Work, combination_of

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)\s*"


def deadline_of(budget: str) -> float:
    """On the monotonic clock, and early enough to stop the cells and print."""
    text = budget.strip().lower()
    parts = re.findall(_PART, text) if len(text) < 50 and re.fullmatch(f"(?:{_PART})+", text) else []
    seconds = sum(float(number) * _UNITS[unit[0]] for number, unit in parts)
    if not seconds:
        raise UsageError(f"--budget {budget}: write it with a unit, as 2h, 90m, 1h30m or 45s")
    return time.monotonic() + seconds - min(30, seconds / 10)


def has_passed(deadline: float | None) -> bool:
    return deadline is not None and time.monotonic() >= deadline


def most_informative_first(works: Sequence[Work], earlier: Iterable[Cell]) -> list[Work]:
    """One environment for each value never measured; then whatever has waited longest; what compiles, last."""
    seen: set[tuple[str, ...]] = set()
    last_run: dict[tuple[object, ...], float] = defaultdict(float)
    for cell in earlier:
        if cell.verdict in RAN:
            seen |= {(kind_of_device(cell), *value) for value in cell.combination.items()}
            key = _question(cell.target, kind_of_device(cell), cell.combination)
            last_run[key] = max(last_run[key], cell.time.timestamp())

    def values(work: Work) -> dict[str, str]:
        return combination_of(work.job, work.lock, work.lock.versions)

    def urgency(work: Work) -> tuple[float, bool]:
        header = work.job.target.header
        waited_since = last_run[_question(work.job.target.name, work.job.device, values(work))]
        return waited_since, not (header and header.kind is Kind.HEALTH)

    environments: dict[str, list[Work]] = defaultdict(list)
    for work in sorted(works, key=urgency):
        environments[work.lock.name].append(work)
    news = {
        name: {(its[0].job.device, *value) for value in values(its[0]).items()} for name, its in environments.items()
    }
    rank: dict[str, tuple[bool, bool, float, int]] = {}
    # A plan lists old releases before new ones, and the newest are those that nobody has tried.
    position = {work.lock.name: number for number, work in enumerate(works)}
    for name in sorted(environments, key=lambda name: (len(news[name] - seen), position[name]), reverse=True):
        first = environments[name][0]
        compiles = any(package.make == "compile" for package in first.lock.packages.values())
        rank[name] = compiles, news[name] <= seen, urgency(first)[0], len(rank)
        seen |= set() if compiles else news[name]
    return [work for name in sorted(rank, key=rank.__getitem__) for work in environments[name]]


def lacking_gpu_evidence(jobs: Iterable[Job], earlier: Iterable[Cell]) -> list[Job]:
    """Those that can run on a GPU here, and that no GPU has been offered as the case now stands."""
    tried = {
        _question(cell.target, cell.source_hash, cell.combination)
        for cell in earlier
        if kind_of_device(cell) != CPU and cell.verdict is not Verdict.ABORTED and cell.verdict is not Verdict.SKIPPED
    }
    usable = (job for job in jobs if job.gpu and not job.refusal and not _moves(job))
    return [
        job
        for job in dict.fromkeys(usable)
        if _question(job.target.name, job.target.source_hash, combination_of(job, None, {})) not in tried
    ]


def _moves(job: Job) -> bool:
    return any(pin.source not in (Source.RELEASE, Source.ABSENT) for pin in job.combination.pins)


def _question(target: str, qualifier: str, combination: dict[str, str]) -> tuple[object, ...]:
    return target, qualifier, *sorted(combination.items())
