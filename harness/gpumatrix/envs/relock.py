"""Regenerates matrix/locks/: `python -m gpumatrix.envs.relock MATRIX PYTHON...`."""

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from gpumatrix.envs import shipped
from gpumatrix.envs.locker import Locker
from gpumatrix.envs.solve import solve
from gpumatrix.machine.elsewhere import Elsewhere, as_if_on
from gpumatrix.machine.host import cores
from gpumatrix.machine.indexes import read_index_settings
from gpumatrix.model.errors import CannotRun
from gpumatrix.model.job import Combination, Source
from gpumatrix.model.words import Verdict
from gpumatrix.plan.builds import Devices, imagined_gpus
from gpumatrix.plan.planner import Request, make_plan
from gpumatrix.plan.releases import Catalog


def to_lock(matrix: str, catalog: Catalog) -> Iterator[Combination]:
    """What uv would be asked about, on a machine with GPUs and on one without."""
    for devices in (Devices(), imagined_gpus()):
        locker = Locker(catalog, devices)
        for job in make_plan(Request(matrix=matrix), catalog, devices).jobs:
            if not job.refusal and all(pin.source in (Source.RELEASE, Source.ABSENT) for pin in job.combination.pins):
                yield locker.to_resolve(job)
                yield from filter(None, [locker.to_build_with(job)])


def relock(matrix: str, pythons: Sequence[str]) -> None:
    """Keeps the locks that are current, and makes the others."""
    catalog = Catalog(read_index_settings())
    locks: list[shipped.Shipped] = []
    for python in pythons:
        with as_if_on(Elsewhere(python, "x86_64")), ThreadPoolExecutor(cores() + 2) as pool:
            wanted = dict.fromkeys(to_lock(matrix, catalog))
            made = list(filter(None, pool.map(partial(_lock, python=python, catalog=catalog), wanted)))
        print(f"{matrix}: {len(made)} of {len(wanted)} combinations install on Python {python}")
        locks += made
    shipped.write_shipped(shipped.FOLDER / f"{Path(matrix).stem}.jsonl", locks)


def _lock(combination: Combination, python: str, catalog: Catalog) -> shipped.Shipped | None:
    if kept := next((one for one in shipped.current(combination) if one.python == python), None):
        return kept
    try:
        return shipped.to_ship(combination, solve(combination, None, catalog))
    except CannotRun as trouble:
        if trouble.verdict is Verdict.ABORTED:
            raise
        return None


if __name__ == "__main__":
    if len(sys.argv) < 3:
        raise SystemExit(__doc__)
    relock(sys.argv[1], sys.argv[2:])
