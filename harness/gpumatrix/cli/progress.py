"""A run's progress, on stderr: a line for each cell, and on a terminal a bar as well."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from gpumatrix.envs.downloads import Download
from gpumatrix.model.cell import Cell
from gpumatrix.model.job import Job
from gpumatrix.model.lock import Lock
from gpumatrix.report.wording import STAND_IN, counted, style_of
from gpumatrix.run.listener import Listener
from gpumatrix.run.records import combination_of

DOWNLOADS_NAMED = 6


def describe_downloads(downloads: Sequence[Download]) -> str:
    if not downloads:
        return "Nothing to download."
    named = [
        f"{one.name} {one.version}" + (f" ({decimal(one.size)})" if one.size else "")
        for one in downloads[:DOWNLOADS_NAMED]
    ]
    more = f" and {len(downloads) - len(named)} smaller" if len(downloads) > len(named) else ""
    known = sum(one.size or 0 for one in downloads)
    size = (
        f"{'about' if all(one.size for one in downloads) else 'at least'} {decimal(known)}"
        if known
        else "of unknown size"
    )
    return f"To download: {counted(len(downloads), 'package')}, {size}: {', '.join(named)}{more}."


def describe_combination(combination: dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in combination.items())


@contextmanager
def shown_progress() -> Iterator[Listener]:
    console = Console(stderr=True, highlight=False)
    parts = (BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    bar = Progress(*parts, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False)
    if console.is_terminal:
        bar.start()
    try:
        yield _Shown(bar)
    except KeyboardInterrupt:
        print("Interrupted. Finished cells are stored; the same command carries on from there.", file=sys.stderr)
        raise
    finally:
        if console.is_terminal:
            bar.stop()


class _Shown(Listener):
    def __init__(self, bar: Progress) -> None:
        self._bar = bar
        self._task = bar.add_task("resolving", total=None)
        self._done = self._total = 0
        self._installing: dict[str, str] = {}

    def resolving(self, done: int, total: int) -> None:
        self._bar.update(self._task, completed=done, total=total)

    def starting(self, *, jobs: int, environments: int, reused: int, downloads: Sequence[Download]) -> None:
        self._total = jobs
        self._bar.reset(self._task, total=jobs, description="running")
        earlier = f"; {counted(reused, 'result')} reused" if reused else ""
        if environments:
            self._bar.console.print(Text(f"Running in {counted(environments, 'environment')}{earlier}."))
            if downloads:
                self._bar.console.print(Text(describe_downloads(downloads)))
        elif reused:
            self._bar.console.print(Text(f"Nothing to run{earlier}. --force runs them again."))

    def installing(self, job: Job, lock: Lock) -> None:
        self._installing[lock.name] = describe_combination(combination_of(job, lock, lock.versions)) or job.target.name
        if any(package.make == "compile" for package in lock.packages.values()):
            self.notice("flash-attn is compiled unless the cache has this build; that can take hours.")
        self._refresh()

    def installed(self, lock: Lock) -> None:
        del self._installing[lock.name]
        self._refresh()

    def found_tests(self, more: int) -> None:
        self._total += more

    def notice(self, text: str) -> None:
        self._bar.console.print(Text(text))

    def finished(self, cell: Cell) -> None:
        self._done += 1
        self._refresh()
        verdict = f"{cell.verdict}{STAND_IN * bool(cell.stand_ins)}"
        where = describe_combination(cell.combination)
        line = Text.assemble(f"[{self._done}/{self._total}] ", (f"{verdict:<11}", style_of(verdict)), f" {cell.case}")
        fits = len(line) + len(where) + 2 <= self._bar.console.width
        self._bar.console.print(
            line.append(f"{'  ' if fits else chr(10) + ' ' * 8}{where}" if where else "", style="dim")
        )

    def _refresh(self) -> None:
        doing = f"installing {next(iter(self._installing.values()))}" if self._installing else "running"
        self._bar.update(self._task, completed=self._done, total=self._total, description=doing[:44])
