"""The locks in matrix/locks/."""

import tomllib

import pytest

from gpumatrix.envs import pythons, relock, shipped
from gpumatrix.envs.install import environment
from gpumatrix.envs.locker import Locker
from gpumatrix.machine.indexes import read_index_settings
from gpumatrix.machine.paths import MATRICES
from gpumatrix.model.names import version
from gpumatrix.plan.builds import Devices
from gpumatrix.plan.planner import Request, make_plan
from gpumatrix.plan.releases import Catalog

REMEDY = "run: python -m gpumatrix.envs.relock default 3.11 3.12 3.13"


def without_a_lock():
    wanted = list(relock.to_lock("default", Catalog(read_index_settings())))
    assert wanted
    return [one for one in wanted if "3.11" not in {lock.python for lock in shipped.current(one)}]


def test_the_default_matrix_has_all_its_locks_on_an_index_without_upload_times(index, in_process):
    index.upload_times = False
    for grid in tomllib.loads((MATRICES / "default.toml").read_text("utf-8"))["grid"]:
        for name, values in grid.items():
            for value in filter(version, map(str, values)) if isinstance(values, list) else ():
                index.add(name, value)
    assert without_a_lock() == [], REMEDY


@pytest.mark.real
def test_the_default_matrix_has_its_locks_at_the_real_dates(monkeypatch, real_cache):
    monkeypatch.setenv("GPUMATRIX_CACHE_DIR", str(real_cache))
    assert without_a_lock() == [], REMEDY


@pytest.fixture
def own_locks(monkeypatch, tmp_path):
    monkeypatch.setattr(shipped, "FOLDER", tmp_path / "locks")
    shipped._all.cache_clear()
    yield
    shipped._all.cache_clear()


def test_locks_install_from_an_index_with_a_password_and_no_upload_times(
    user, index, stack, in_process, own_locks, monkeypatch
):
    stack.torch("2.4.1", requires=["dep"])
    stack.torch_build("2.4.1", "11.8", requires=["dep"])
    index.add("dep", "1.0", date="2024-01-01")
    index.add("dep", "2.0", date="2025-01-01")
    user.write("show.py", "")
    matrix = user.write("mine.toml", '[[grid]]\ncases = ["show.py"]\ntorch = "2.4.1"\ncuda = ["12.1", "11.8"]')
    relock.relock(str(matrix), [pythons.OWN.minor])
    shipped._all.cache_clear()

    index.password, index.upload_times = "s3cret", False
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"company={index.url}")
    monkeypatch.setenv("UV_INDEX_COMPANY_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_COMPANY_PASSWORD", "s3cret")
    monkeypatch.setenv("GPUMATRIX_CACHE_DIR", str(user.folder / "another machine"))
    catalog = Catalog(read_index_settings())
    installed = []
    for job in make_plan(Request(matrix=str(matrix)), catalog, Devices()).jobs:
        with environment(Locker(catalog, Devices()).lock(job)) as made:
            installed.append(made.versions)
    assert installed == [{"dep": "1.0", "torch": "2.4.1"}, {"dep": "1.0", "torch": "2.4.1+cu118"}]
