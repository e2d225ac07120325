"""Dates, rules, Pythons, overrides and the index's own troubles."""

import os
import subprocess
import sys

import pytest

from gpumatrix.envs import pythons


def test_what_is_not_pinned_is_of_the_pins_day(index, plan):
    index.add("lib", "1.0", requires=["dep"], date="2024-01-01")
    for version, date in {"1": "2023-01-01", "2": "2024-01-08", "3": "2024-01-09"}.items():
        index.add("dep", version, date=date)
    assert plan("--with=lib==1.0")[0]["packages"]["dep"] == "2"
    assert plan("--with=lib==1.0", "--as-of=now")[0]["packages"]["dep"] == "3"
    assert plan("--with=lib==1.0", "--as-of=2023-06-01")[0]["packages"] == {"lib": "1.0", "dep": "1"}


def test_a_pin_newer_than_the_date_brings_what_it_pins_and_no_more(index, stack, plan):
    stack.torch("2.4.1", requires=["runtime==2", "dep"])
    for name in ("runtime", "dep"):
        index.add(name, "1", date="2023-01-01")
        index.add(name, "2", date="2024-08-01")
    [row] = plan("--with=torch==2.4.1", "--as-of=2024-01-01")
    assert row["packages"] == {"torch": "2.4.1", "runtime": "2", "dep": "1"}


def test_an_extension_matches_torch_even_if_it_came_out_later(index, stack, plan):
    for torch, date, xformers, later in [
        ("2.4.0", "2024-07-24", "0.0.27", "2024-07-25"),
        ("2.4.1", "2024-09-04", "0.0.28", "2024-10-04"),
    ]:
        stack.torch(torch, date=date)
        index.add("xformers", xformers, requires=[f"torch=={torch}"], date=later)
    rows = plan("--with=torch==2.4.0", "--with=torch==2.4.1", "--with=xformers")
    assert [row["packages"].get("xformers") for row in rows] == ["0.0.27", "0.0.28"]

    mismatch = ["--with=xformers==0.0.27"]
    assert plan(*mismatch, "--with=torch==2.4.1")[0]["action"] == "uninstallable"
    assert plan(*mismatch, "--override=torch==2.4.1")[0]["packages"] == {"torch": "2.4.1", "xformers": "0.0.27"}


def test_rules_add_what_releases_leave_unsaid_and_give_way_to_a_pin(index, stack, plan):
    stack.torch("2.2.2")
    index.add("lib", "1.0", requires=["torch"], date="2024-09-04")
    index.add("numpy", "1.26.4")
    index.add("numpy", "2.0.0")
    assert plan("--with=lib==1.0")[0]["packages"]["numpy"] == "1.26.4"
    assert plan("--with=lib==1.0", "--with=numpy==2.0.0")[0]["packages"]["numpy"] == "2.0.0"


def test_absent_removes_what_another_package_would_bring(index, plan):
    index.add("lib", "1.0", requires=["dep"])
    index.add("dep", "1.0")
    assert plan("--with=lib==1.0", "--with=dep==absent")[0]["packages"] == {"lib": "1.0"}


def test_a_python_is_chosen_that_has_wheels(index, plan, older_python):
    for version, python in {"1.0": older_python.minor, "2.0": pythons.OWN.minor, "3.0": "3.9"}.items():
        tag = "cp" + python.replace(".", "")
        index.add("lib", version, tag=f"{tag}-{tag}-linux_x86_64")
    older, own, neither = plan("--over=lib")
    assert (older["python"], own["python"]) == (older_python.version, pythons.OWN.version)
    assert (neither["action"], neither["reason"].partition(":")[0]) == ("skipped", "no interpreter")


@pytest.mark.skipif(sys.version_info < (3, 14), reason="an older harness prefers its own Python")
def test_the_python_stays_the_same_along_an_axis_whose_last_release_runs_on_ours(index, plan, older_python):
    index.add("lib", "1.0", tag="cp{0}-cp{0}-linux_x86_64".format(older_python.minor.replace(".", "")))
    index.add("lib", "2.0")
    assert [row["python"] for row in plan("--over=lib")] == [older_python.version] * 2


def test_our_own_python_is_described_as_its_path_finds_itself(tmp_path):
    (tmp_path / "link").symlink_to(sys.base_prefix)
    code = "from gpumatrix.envs.pythons import OWN; print(OWN.stdlib)"
    linked = tmp_path / "link" / os.path.relpath(pythons.OWN.path, os.path.realpath(sys.base_prefix))
    path = os.pathsep.join(folder for folder in sys.path if "site-packages" in folder or "harness" in folder)
    said = subprocess.check_output([linked, "-c", code], env={"PYTHONPATH": path}, text=True)
    code = "import os; print(os.path.dirname(os.__file__))"
    assert said == subprocess.check_output([pythons.OWN.path, "-Ic", code], text=True)


@pytest.mark.parametrize("status", [401, 403, 429, 500])
def test_an_index_in_trouble_is_never_the_combinations_fault(index, plan, status):
    index.add("lib", "1.0")
    index.status = status
    assert plan("--with=lib==1.0")[0]["action"] == "aborted"


def test_a_file_that_the_index_lists_and_lacks_is_aborted(user, index):
    index.add("lib", "1.0")
    index.files.clear()
    user.write("empty.py", "")
    assert user.run("empty.py", "--with=lib==1.0").verdicts() == {"empty.py": "aborted"}


def test_an_index_without_upload_times_stops_the_run_once_with_the_remedy(user, index, plan):
    index.add("lib", "1.0")
    index.add("lib", "2.0")
    index.upload_times = False
    ran = user("run", "empty.py", "--over=lib")
    assert (ran.code, ran.err.count("--as-of now")) == (2, 1)
    assert [row["action"] for row in plan("--over=lib", "--as-of=now")] == ["run", "run"]
