import pytest

from support.nvml import H100, FakeGpus
from support.tiny_torch import add_torch

RUN = ("repro.py", "--with", "lib==1.0")


@pytest.fixture
def has_run(user, index):
    index.add("helper", "1.0")
    index.add("lib", "1.0", requires=["helper"])
    user.write("beside.py", "VALUE = 1")
    user.write("repro.py", "import lib, beside")
    assert reused(user.run(*RUN)) == [False]


def reused(ran):
    return [cell["reused"] for cell in ran.cells]


def test_an_unchanged_run_asks_the_index_nothing_and_builds_nothing(user, index, has_run, tmp_path):
    (tmp_path / "cache/envs").rename(tmp_path / "gone")
    index.add("helper", "2.0", date="2025-01-01")  # after the pin's day
    index.requests.clear()
    assert reused(user.run(*RUN)) == [True]
    assert index.requests == [] and not (tmp_path / "cache/envs").exists()


def test_whatever_could_change_a_result_makes_it_stale(user, index, has_run):
    index.add("helper", "2.0", date="2025-01-01")
    for more in (["--force"], ["--as-of", "now"], ["--", "argument"]):
        assert reused(user.run(*RUN, *more)) == [False], more
    assert reused(user.run(*RUN, env=user.env | {"PYTORCH_JIT": "0"})) == [False]
    for value, expected in (("a", False), ("a", True), ("b", False)):
        assert reused(user.run(*RUN, "--pass-env", "MODE", env=user.env | {"MODE": value})) == [expected]
    user.write("beside.py", "VALUE = 2")
    assert reused(user.run(*RUN)) == [False]


def test_another_driver_makes_a_result_stale(user, index):
    add_torch(index, "2.4.1")
    user.write("repro.py", "import torch")
    for driver, expected in (("580.65.06", False), ("580.65.06", True), ("590.1", False)):
        FakeGpus(user, H100, driver=driver)
        assert reused(user.run("repro.py", "--with", "torch==2.4.1")) == [expected]


def test_only_firm_verdicts_are_reused(user):
    user.write(
        "test_mixed.py",
        """
        import os, pytest
        def test_passes(): pass
        def test_fails(): assert False
        def test_skips(): pytest.skip("no")
        def test_crashes(): os._exit(1)
        def test_has_no_network(): raise ConnectionRefusedError
        """,
    )
    user.run("test_mixed.py")
    assert {cell["verdict"] for cell in user.run("test_mixed.py").cells if cell["reused"]} == {"pass", "failed"}
