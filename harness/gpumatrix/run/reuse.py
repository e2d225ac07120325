"""Which stored results still answer a job."""

import getpass
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from gpumatrix.execute.task import Conditions
from gpumatrix.judge.verdicts import RULES
from gpumatrix.machine import variables
from gpumatrix.model.cell import Cell
from gpumatrix.model.digest import digest
from gpumatrix.model.job import Job
from gpumatrix.model.lock import Lock
from gpumatrix.model.target import Target
from gpumatrix.model.words import REUSABLE, Isolation, Verdict
from gpumatrix.worker.fingerprint import fingerprint


class Reusable(Struct, frozen=True):
    cells: tuple[Cell, ...] = ()
    is_whole: bool = False  # every test of the target is among them


def reuse_key(job: Job, lock: Lock, conditions: Conditions) -> str:
    """All that a result depends on, but for the files that it loaded, which only running it can tell."""
    target = job.target
    started_from = None if target.in_corpus else os.path.relpath(conditions.cwd, os.path.dirname(target.path))
    passed = variables.behavioural(conditions.pass_env)
    device = job.device, job.gpu and job.gpu.driver
    return digest(RULES, target.name, target.source_hash, started_from, conditions.arguments, passed, lock.name, device)


def stored_inputs(inputs: Mapping[str, str | None], target: Target) -> dict[str, str | None]:
    """Paths that name no user, and that move with the target."""
    folder = os.path.dirname(target.path)
    stored = {}
    for path, held in sorted(inputs.items()):
        if Path(path).is_relative_to(Path.home()) and not Path(folder).is_relative_to(Path.home()):
            path = "~/" + os.path.relpath(path, Path.home())
        else:
            path = os.path.relpath(path, folder)
        stored["/".join("<user>" if part == _user() else part for part in path.split("/"))] = held
    return stored


class Earlier:
    def __init__(self, records: Iterable[Cell], keys: set[str], isolation: Isolation) -> None:
        self._by_key: dict[str, list[Cell]] = defaultdict(list)
        for record in records:
            if record.key in keys and not (isolation is Isolation.FRESH and record.isolation is Isolation.FORK):
                self._by_key[record.key].append(record)
        self._fingerprint = cache(fingerprint)

    def answers(self, key: str, target: Target) -> Reusable:
        records = sorted(self._by_key[key], key=lambda record: record.time)
        valid = [one for one in records if one.verdict is not Verdict.ABORTED and self._inputs_stand(one, target)]
        # A later crash or flake outdates an earlier pass, so it is the newest of each test that must be reusable.
        newest = {one.test: one for one in valid if one.collection == valid[-1].collection}
        cells = tuple(cell for cell in newest.values() if cell.verdict in REUSABLE)
        return Reusable(cells, bool(cells) and len(cells) >= cells[0].collected)

    def _inputs_stand(self, cell: Cell, target: Target) -> bool:
        folder = os.path.dirname(target.path)
        paths = {os.path.expanduser(path.replace("<user>", _user())): held for path, held in cell.inputs.items()}
        return all(
            self._fingerprint(os.path.normpath(os.path.join(folder, path))) == held for path, held in paths.items()
        )


@cache
def _user() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "<user>"
