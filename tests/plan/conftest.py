from textwrap import dedent

import pytest

from gpumatrix.machine.indexes import read_index_settings
from gpumatrix.plan.builds import Devices
from gpumatrix.plan.options import grid_of
from gpumatrix.plan.planner import Request, make_plan
from gpumatrix.plan.releases import Catalog

RELEASES = {
    "torch": {"2.1.2": "2023-12-14", "2.4.0": "2024-07-24", "2.4.1": "2024-09-04", "2.10.0": "2026-01-21"},
    "lib": {
        "1.0": "2024-01-01",
        "1.0.1": "2024-01-10",
        "1.1": "2024-02-01",
        "1.10": "2024-10-01",
        "2.0rc1": "2024-11-01",
    },
    "flash-attn": {"2.6.3": "2024-07-25"},
    "transformers": {"4.48.0": "2025-01-10"},
    "xformers": {"0.0.28": "2024-09-12"},
}


@pytest.fixture
def plan(user, index, monkeypatch):
    """Plans in this process against the local index; `repro.py` is there to be a target."""
    for name, releases in RELEASES.items():
        for version, date in releases.items():
            index.add(name, version, date=date)
    index.add("lib", "1.2", date="2024-03-01", yanked=True)
    monkeypatch.setattr("os.environ", user.env)
    monkeypatch.chdir(user.folder)
    user.write("repro.py", "print()")

    def planned(matrix=None, *, targets=("repro.py",), grids=(), **options):
        if matrix:
            (user.folder / "m.toml").write_bytes(matrix if isinstance(matrix, bytes) else dedent(matrix).encode())
        request = Request(tuple(targets), matrix and "m.toml", grids, grid_of(**options))
        return make_plan(request, Catalog(read_index_settings()), Devices())

    return planned
