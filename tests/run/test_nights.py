"""Night after night, with the commands that the workflow itself holds."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path
from string import Template

import pytest
import yaml

from gpumatrix.envs.pythons import OWN
from gpumatrix.model.job import Combination, Job, Pin
from gpumatrix.model.lock import CutOff, Lock, Locked
from gpumatrix.model.target import Target
from gpumatrix.run.budget import most_informative_first
from gpumatrix.run.records import Work
from support.cells import cell
from support.nvml import GTX_1080, H100, FakeGpus
from support.tiny_torch import add_torch

WORKFLOWS = Path(__file__).parents[2] / ".github/workflows"
NIGHTLY = yaml.safe_load((WORKFLOWS / "nightly.yml").read_text())
MATRIX = """
[[grid]]
cases = ["uses.py"]
torch = ["2.6.0", "2.8.0"]
lib = { last = 2 }
as-of = "now"
"""


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    return subprocess.check_output(
        ["git", *identity, *map(str, arguments)], text=True, stderr=subprocess.DEVNULL
    ).strip()


class Night:
    """Does what GitHub does between the commands: fresh checkouts, and artifacts."""

    def __init__(self, user, remote, shards=("1", "2")):
        for made in (".gpumatrix", "nightly-shards"):
            shutil.rmtree(user.folder / made, ignore_errors=True)
        git("clone", "--branch", NIGHTLY["env"]["DATA_BRANCH"], remote, user.folder / ".gpumatrix/history")
        summary = user.folder.with_name("summary.md")
        variables = NIGHTLY["env"] | {"MATRIX": "matrix.toml", "SHARDS": "2", "GITHUB_STEP_SUMMARY": summary}

        def job(name, **more):
            lines = [
                step["run"] for step in NIGHTLY["jobs"][name]["steps"] if step.get("run", "").startswith("gpumatrix")
            ]
            return [user(*shlex.split(Template(line).substitute(variables, **more))[1:]) for line in lines]

        (planned,) = job("plan")
        assert planned.code == 0, planned.err
        self.shards = [ran for shard in shards for ran in job("shards", SHARD=shard)]
        self.merged, self.diff, self.kept = job("report")
        self.summary = summary.read_text()
        self.cells_run = sum(len(re.findall(r"^\[\d+/\d+\]", ran.err, re.MULTILINE)) for ran in self.shards)


@pytest.fixture
def team(user, index):
    add_torch(index, "2.6.0", "2.8.0")
    index.add("lib", "1.0", "def work(): pass")
    user.write("uses.py", "import torch, lib; lib.work()")
    user.write("matrix.toml", MATRIX)
    return user


def test_a_break_is_reported_once_and_so_is_its_fix(team, index, tmp_path):
    FakeGpus(team, H100)
    remote = tmp_path / "remote.git"
    git("init", "--bare", remote)
    start = git(
        "-C", remote, "commit-tree", "-m", "Start", git("-C", remote, "hash-object", "-wt", "tree", "/dev/null")
    )
    git("-C", remote, "branch", NIGHTLY["env"]["DATA_BRANCH"], start)

    first = Night(team, remote)
    assert (first.diff.code, first.kept.code, first.cells_run) == (0, 0, 2), first.diff.out + first.kept.err
    assert f"lib latest (1.0) ran on {H100['name']}" in first.summary

    index.add("lib", "1.1", "def work(): raise TypeError('no such argument')")
    broken = Night(team, remote)
    assert (broken.diff.code, broken.cells_run) == (1, 2)
    assert "## Newly broken: 1 (2 cells)\n\n- TypeError: no such argument\n  - differs: lib 1.0 " in broken.summary

    quiet = Night(team, remote)
    assert ([ran.code for ran in (*quiet.shards, quiet.merged, quiet.diff)], quiet.cells_run) == ([0] * 4, 0)
    assert "Regressions still open: 1 (2 cells)" in quiet.summary
    assert "Newly broken: none" in quiet.summary

    index.add("lib", "1.2", "def work(): pass")
    fixed = Night(team, remote, shards=["2"])
    assert (fixed.merged.code, fixed.diff.code, fixed.cells_run) == (3, 3, 1)
    assert "Shard 1 of 2 is missing" in fixed.summary
    assert "Fixed: 1 (1 cell)" in fixed.summary
    assert "Regressions still open: none" in fixed.summary
    assert git("-C", remote, "rev-list", "--count", NIGHTLY["env"]["DATA_BRANCH"]) == "5"


def test_green_means_that_the_latest_ran_on_a_gpu(team):
    FakeGpus(team, GTX_1080)  # which torch 2.8 from PyPI has no code for
    matrix = '[[grid]]\ncases = ["uses.py"]\ntorch = "latest"\ncuda = "12.8"\nlib = "1.0"\n'
    team.write("matrix.toml", matrix)
    ran = team.run("--matrix", "matrix.toml", "--require-gpu")
    assert (ran.code, [(cell["verdict"], cell["device"]) for cell in ran.cells]) == (3, [("pass", "cpu")])
    assert "torch latest (2.8.0) ran on no GPU" in ran.err
    team.write("matrix.toml", f'[run]\naccept-no-gpu = "Torch latest"\n{matrix}')
    assert team.run("--matrix", "matrix.toml", "--require-gpu").code == 0
    team.write("matrix.toml", f'[run]\naccept-no-gpu = ["troch"]\n{matrix}')
    slip = team("run", "--matrix", "matrix.toml")
    assert (slip.code, "Did you mean 'torch'" in slip.err) == (2, True)


def test_a_budget_stops_a_cell_that_hangs_and_leaves_it_for_the_next_night(user, index, tmp_path):
    for version in ("1.0", "1.1"):
        index.add("lib", version)
    hold = tmp_path / "hold"
    user.write("uses.py", f"import os, time; time.sleep(600 * os.access({str(hold)!r}, os.F_OK))")
    assert user.run("uses.py", "--with", "lib==1.0").code == 0
    hold.touch()
    ran = user.run("uses.py", "--over", "lib", "--budget", "4s")
    assert ran.verdicts("lib")["1.1"] == "skipped"  # never timed-out, which would blame the release
    assert "The budget ran out" in ran.err
    hold.unlink()
    later = user.run("uses.py", "--over", "lib", "--budget", "1h 30m")
    assert [(cell["verdict"], cell["reused"]) for cell in later.cells] == [("pass", True), ("pass", False)]


def test_each_new_value_comes_first_then_what_has_waited_longest():
    def work(torch, lib):
        pins = Pin("lib", lib), Pin("torch", torch)
        job = Job(Target("example", "", "", "", in_corpus=False, is_script=True), Combination(pins))
        return Work(job, Lock(OWN, "", {pin.name: Locked(pin.value) for pin in pins}, CutOff()), "")

    works = [work(torch, lib) for torch in ("2.4", "2.5") for lib in ("1.0", "1.1", "1.2")]
    nights = [("2.5", "1.0"), ("2.4", "1.1"), ("2.4", "1.0"), ("2.5", "1.1")]
    earlier = [cell("pass", {"torch": torch, "lib": lib}, minute=night) for night, (torch, lib) in enumerate(nights)]
    order = [(one.lock.versions["torch"], one.lock.versions["lib"]) for one in most_informative_first(works, earlier)]
    assert order == [("2.5", "1.2"), ("2.4", "1.2"), *nights]


def test_spare_time_goes_to_cells_that_lack_gpu_evidence_and_raises_no_alarm(team, index):
    FakeGpus(team, H100)
    index.add("lib", "1.1", "def work(): raise TypeError('known for years')")
    grid = '[[grid]]\ncases = ["uses.py"]\ntorch = "2.8.0"\n'
    team.write("old.toml", f'{grid}lib = ["1.0", "1.1"]')
    team.write("matrix.toml", f'[run]\nthen = ["old.toml"]\n{grid}lib = "1.0"')
    night = ("--matrix", "matrix.toml", "--budget", "1h", "--results", "kept")
    first = team.run(*night)
    assert [(cell["packages"]["lib"], cell["spare"]) for cell in first.cells] == [("1.0", False), ("1.1", True)]
    second = team.run(*night, "--baseline", "kept")
    assert (first.code, second.code, [cell["reused"] for cell in second.cells]) == (0, 0, [True])


def test_a_frozen_plan_holds_a_branch_at_its_commit(user, index, tmp_path):
    repository = tmp_path / "lib"
    git("init", "--initial-branch=main", repository)
    (repository / "pyproject.toml").write_text(
        '[project]\nname = "lib"\nversion = "2.dev0"\n[build-system]\nrequires = []\nbuild-backend = "none"\n'
    )
    git("-C", repository, "add", ".")
    git("-C", repository, "commit", "-m", "One")
    user.write("uses.py", "import lib")
    planned = user("plan", "uses.py", "--with", f"lib @ git+{repository.as_uri()}@main", "--output", "plan.json")
    assert planned.code == 0, planned.err
    assert f"@{git('-C', repository, 'rev-parse', 'HEAD')}" in (user.folder / "plan.json").read_text()


def test_nothing_under_test_gets_a_token_that_writes_and_no_pull_request_reaches_a_gpu_runner():
    assert set(NIGHTLY[True]) == {"schedule", "workflow_dispatch"}  # YAML reads the key `on` as true
    for name, job in NIGHTLY["jobs"].items():
        commands = " ".join(step.get("run", "") for step in job["steps"])
        if re.search("gpumatrix (run|plan)", commands):
            assert job["permissions"] == {"contents": "read"}, name
            checkouts = [step for step in job["steps"] if "checkout" in step.get("uses", "")]
            assert [step["with"]["persist-credentials"] for step in checkouts] == [False, False]
    tests = yaml.safe_load((WORKFLOWS / "tests.yml").read_text())
    assert {job["runs-on"] for job in tests["jobs"].values()} == {"ubuntu-latest"}
    assert not any(re.search(r"\{\{.*secrets", path.read_text()) for path in WORKFLOWS.iterdir())
