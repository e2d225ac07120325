"""One plan -> N parts, as a function of the plan alone."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from gpumatrix.model.errors import UsageError
from gpumatrix.model.job import Combination, Job

SHARD_LIMIT = 256  # the jobs that a GitHub workflow's matrix may have
# Rough costs in seconds. Only their proportions matter.
BUILD_SECONDS, ENVIRONMENT_SECONDS, JOB_SECONDS = 30.0, 10.0, 15.0


class Entry(Struct, frozen=True, omit_defaults=True):
    job: Job  # on no device yet
    build: str | None = None  # of torch, where the job pins one
    seconds: float = JOB_SECONDS  # 0 where an earlier result will probably answer it
    only_on_gpu: bool = False  # its grid is left out elsewhere


_Block = list[list[Entry]]  # the environments of one build


def parse_shard(text: str) -> tuple[int, int]:
    spelt = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not spelt or not 1 <= int(spelt[1]) <= int(spelt[2]):
        raise UsageError(f"--shard {text}: write it as I/N with I from 1 to N, such as 2/3")
    if int(spelt[2]) > SHARD_LIMIT:
        raise UsageError(f"--shard {text}: the limit is {SHARD_LIMIT} shards")
    return int(spelt[1]), int(spelt[2])


def split(entries: Sequence[Entry], count: int) -> list[list[Entry]]:
    """A build is divided only if a shard would otherwise be idle, or have over twice its share."""
    blocks = _blocks(entries)
    share = sum(map(_cost, blocks)) / count
    while divisible := [one for one in blocks if len(one) > 1 and (len(blocks) < count or _cost(one) > 2 * share)]:
        largest = max(divisible, key=_cost)
        blocks = [*(one for one in blocks if one is not largest), *_dealt([[one] for one in largest], 2)]
    position = {entry: number for number, entry in enumerate(entries)}
    return [
        sorted((entry for its in part for entry in its), key=position.__getitem__) for part in _dealt(blocks, count)
    ]


def _blocks(entries: Iterable[Entry]) -> list[_Block]:
    found: dict[str | Combination, dict[Combination, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        found[entry.build or entry.job.combination][entry.job.combination].append(entry)
    return [list(block.values()) for block in found.values()]


def _dealt(blocks: Sequence[_Block], count: int) -> list[_Block]:
    """Largest first, each to the part that has least."""
    parts: list[_Block] = [[] for _ in range(count)]
    loads = [0.0] * count
    for block in sorted(blocks, key=_cost, reverse=True):
        lightest = loads.index(min(loads))
        parts[lightest] += block
        loads[lightest] += _cost(block)
    return parts


def _cost(block: _Block) -> float:
    """An environment in which nothing runs must still be resolved."""
    running = [seconds for its in block if (seconds := sum(entry.seconds for entry in its))]
    download = BUILD_SECONDS if running and block[0][0].build else 0
    return len(block) + download + sum(running) + ENVIRONMENT_SECONDS * len(running)
