"""What was planned, observed and judged -> the record of a cell."""

import os
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.execute.task import Conditions
from gpumatrix.judge.cleaning import Cleaner
from gpumatrix.machine import variables
from gpumatrix.machine.host import platform_name, private_names
from gpumatrix.machine.paths import DATA, cache_dir
from gpumatrix.model.cell import FORMAT, Cell, Judgement
from gpumatrix.model.digest import digest
from gpumatrix.model.job import Job, Refusal, Source
from gpumatrix.model.lock import Environment, Lock
from gpumatrix.model.names import requirement, version
from gpumatrix.model.outcome import Outcome, WorkerReport
from gpumatrix.model.words import CPU, NO_EVIDENCE, Category, Isolation, Verdict
from gpumatrix.plan.combine import WORKER_PYTEST
from gpumatrix.run.reuse import stored_inputs


class Work(Struct, frozen=True):
    """A job that has its lock."""

    job: Job
    lock: Lock
    key: str
    done: tuple[Cell, ...] = ()  # its tests that need not run again


def cleaner(job: Job, conditions: Conditions, more_paths: Mapping[str, str] | None = None) -> Cleaner:
    folder = DATA if job.target.in_corpus else os.path.dirname(job.target.path)
    paths = {
        str(Path.home()): "~",
        conditions.cwd: ".",
        f"{folder}/": "",
        str(cache_dir()): "<cache>",
        **(more_paths or {}),
    }
    return Cleaner(paths, private_names(), tuple(variables.secrets(conditions.pass_env)))


def combination_of(job: Job, lock: Lock | None, versions: Mapping[str, str]) -> dict[str, str]:
    """The axes' values, as versions where they came to one."""
    shown = {}
    for pin in job.combination.pins:
        unresolved = "unreleased" if pin.source is Source.URL else pin.value  # an address may be private
        resolved = pin.source not in (Source.RELEASE, Source.ABSENT) and versions.get(pin.name)
        origin = lock.origins.get(pin.name, "") if lock and pin.source is Source.URL else ""
        shown[pin.name] = (resolved or unresolved) + (f"@{origin.split()[-1][:7]}" if origin else "")
    python = job.combination.python
    if python and not version(python):
        python = lock.interpreter.minor if lock else None
    settings = {"python": python, "cuda": job.combination.cuda, "built-for": job.combination.built_for}
    return shown | {name: value for name, value in settings.items() if value}


def not_run(job: Job, lock: Lock | None, refusal: Refusal, conditions: Conditions, test: str | None = None) -> Cell:
    judgement = Judgement(refusal.verdict, error=cleaner(job, conditions).error(refusal.reason))
    pinned = {pin.name: pin.value for pin in job.combination.pins if pin.source is Source.RELEASE}
    return replace(_cell(job, lock, lock.versions if lock else pinned, judgement), test=test)


def measured(work: Work, environment: Environment, test: str | None, outcome: Outcome, judgement: Judgement) -> Cell:
    report = outcome.report or WorkerReport()
    cell = _cell(work.job, work.lock, environment.versions, judgement)
    if work.job.gpu and not report.used_gpu and judgement.verdict not in NO_EVIDENCE:
        cell = replace(cell, device=CPU, driver=None, idle_gpu=work.job.device, note="torch ran nothing on its GPU")
    return replace(
        cell,
        test=report.test or test,
        stand_ins=report.stand_ins,
        workaround=report.workaround,
        cuda=environment.cuda,
        seconds=round(outcome.seconds, 2),
        isolation=Isolation.FORK if outcome.forked else Isolation.FRESH,
        key=work.key,
        inputs=stored_inputs(report.inputs, work.job.target),
        collection=digest(sorted(report.tests))[:12] if report.tests else None,
        collected=len(report.tests) or 1,
    )


def reused(cell: Cell, work: Work) -> Cell:
    return replace(cell, reused=True, combination=combination_of(work.job, work.lock, cell.packages))


def _cell(job: Job, lock: Lock | None, versions: dict[str, str], judgement: Judgement) -> Cell:
    header = job.target.header
    now = datetime.now(UTC)
    forced = [pin.name for pin in job.combination.pins if pin.forced]
    return Cell(
        format=FORMAT,
        target=job.target.name,
        combination=combination_of(job, lock, versions),
        device=job.device,
        verdict=judgement.verdict,
        category=judgement.category,
        error=judgement.error,
        traceback=judgement.traceback,
        note=None if judgement.verdict is Verdict.SKIPPED else job.note,
        kind=header.kind if header else None,
        checks=header.category if header else Category.OTHER,
        report=header.report if header else None,
        as_of=(lock.cut_off.as_of if lock else job.combination.as_of) or now.date(),
        added=_added(job),
        forced=(*forced, *(text for text in job.combination.overrides if "://" not in text)),
        python=lock.interpreter.version if lock else None,
        platform=platform_name(),
        cuda=job.build.cuda if job.build else job.combination.cuda,
        driver=job.gpu.driver if job.gpu else None,
        packages=versions,
        origins=lock.origins if lock else {},
        environment=lock.name if lock else None,
        time=now,
        source_hash=job.target.source_hash,
    )


def _added(job: Job) -> tuple[str, ...]:
    own = {WORKER_PYTEST, *(str(requirement(text)) for text in job.target.dependencies)}
    extras = [f"{pin.name}[{','.join(pin.extras)}]" for pin in job.combination.pins if pin.extras]
    return (*(text for text in job.combination.requirements if text not in own and "://" not in text), *extras)
