"""What a run set out to do, kept beside its records: without it, a shard that never ran would leave no trace."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.machine.paths import write_atomically
from gpumatrix.model.cell import Cell
from gpumatrix.model.digest import digest
from gpumatrix.model.errors import UsageError
from gpumatrix.model.names import version
from gpumatrix.model.words import CPU, RAN

SUFFIX = ".receipt.json"


class Watched(Struct, frozen=True):
    """A value that moves from night to night."""

    name: str
    asked: Literal["latest", "nightly", "branch"]
    release: str | None = None  # what `latest` came to
    accepts_no_gpu: bool = False
    resolved: tuple[str, ...] = ()
    gpus: tuple[str, ...] = ()  # those that ran it

    @property
    def is_gap(self) -> bool:
        return not self.gpus and not self.accepts_no_gpu

    def seen_in(self, cells: Iterable[Cell]) -> "Watched":
        its = [cell for cell in cells if self._is_in(cell) and not cell.spare]
        return replace(
            self,
            resolved=tuple(sorted({cell.combination[self.name] for cell in its})),
            gpus=tuple(sorted({cell.device for cell in its if cell.verdict in RAN} - {CPU})),
        )

    def _is_in(self, cell: Cell) -> bool:
        value = cell.combination.get(self.name, "")
        if self.asked == "nightly":
            return bool((number := version(value)) and number.is_devrelease)
        is_commit = "@" in value and cell.origins.get(self.name, "").startswith("commit")
        return is_commit if self.asked == "branch" else value == self.release


class Receipt(Struct, frozen=True, kw_only=True):
    plan: str
    frozen: bool  # its plan came from a file
    shard: int
    jobs: tuple[int, ...]  # how many each shard has
    started: datetime
    finished: bool = False
    require_gpu: bool
    watched: tuple[Watched, ...]


class Account(Struct, frozen=True):
    """Of all the shards of one plan."""

    frozen: bool = False
    require_gpu: bool = False
    watched: tuple[Watched, ...] = ()
    missing: tuple[str, ...] = ()  # a sentence for each shard

    @property
    def gaps(self) -> list[Watched]:
        return [one for one in self.watched if one.is_gap and self.require_gpu]

    @property
    def is_complete(self) -> bool:
        return not self.missing and not self.gaps


def write_receipt(receipt: Receipt, folder: Path) -> None:
    write_atomically(folder / "runs" / f"{digest(receipt)}{SUFFIX}", msgspec.json.encode(receipt) + b"\n")


def read_receipts(folders: Iterable[Path]) -> list[Receipt]:
    receipts = []
    for path in sorted(path for folder in folders for path in folder.rglob(f"*{SUFFIX}")):
        try:
            receipts.append(msgspec.json.decode(path.read_text("utf-8-sig"), type=Receipt))
        except (msgspec.DecodeError, UnicodeError) as error:
            raise UsageError(f"{path}: not the receipt of a run ({error}); mend or remove it") from None
    return receipts


def account_of(receipts: Sequence[Receipt], among: Sequence[Receipt] = ()) -> Account:
    """Of the newest plan in `receipts`; its other shards may be `among` those merged before."""
    if not receipts:
        return Account()
    newest = max(receipts, key=lambda one: (one.started, one.plan, one.jobs))
    every = sorted([*receipts, *among], key=lambda one: (one.started, one.finished))
    shards = {one.shard: one for one in every if (one.plan, one.jobs) == (newest.plan, newest.jobs)}
    strays = {one.shard for one in receipts if one.plan != newest.plan and len(one.jobs) == len(newest.jobs)}
    missing = []
    for number, jobs in enumerate(newest.jobs, 1):
        name = f"Shard {number} of {len(newest.jobs)}" if len(newest.jobs) > 1 else "The run"
        if number not in shards:
            fate = "ran another plan (give all shards one with `plan --output`)" if number in strays else "is missing"
            missing.append(f"{name} {fate}: {jobs:,} of the {sum(newest.jobs):,} planned jobs were its.")
        elif not shards[number].finished:
            missing.append(f"{name} did not finish.")
    watched = tuple(map(_united, zip(*(one.watched for one in shards.values()), strict=True)))
    return Account(newest.frozen, any(one.require_gpu for one in shards.values()), watched, tuple(missing))


def _united(parts: Sequence[Watched]) -> Watched:
    return replace(
        parts[0],
        resolved=tuple(sorted({value for part in parts for value in part.resolved})),
        gpus=tuple(sorted({gpu for part in parts for gpu in part.gpus})),
    )
