"""Splitting a plan, and putting the parts together again."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpumatrix.model.job import Combination, Job, Pin
from gpumatrix.model.target import Target
from gpumatrix.run.shards import Entry, split


def entry(build, environment, case=0, seconds=15.0):
    target = Target(f"case{case}", "case.py", "", "", in_corpus=False, is_script=True)
    return Entry(
        Job(target, Combination((Pin("torch", str(build)), Pin("lib", str(environment))))), str(build), seconds
    )


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 9), st.integers(0, 2))), st.integers(1, 9))
def test_parts_have_no_gap_or_overlap_and_never_share_an_environment(places, count):
    entries = [entry(*place) for place in sorted(places)]
    parts = split(entries, count)
    assert sorted((one for part in parts for one in part), key=entries.index) == entries
    environments = {one.job.combination for one in entries}
    assert sum(len({one.job.combination for one in part}) for part in parts) == len(environments)
    assert (len(parts), sum(map(bool, parts))) == (count, min(count, len(environments)))


def test_builds_stay_together_and_the_load_is_even():
    entries = [entry(build, number) for build, size in enumerate([2, 6, 3, 4, 5, 4]) for number in range(size)]
    parts = split(entries, 3)
    assert [len(part) for part in parts] == [8, 8, 8]
    assert sum(len({one.build for one in part}) for part in parts) == 6


def test_what_will_be_reused_is_little_load():
    entries = [entry(build, number, seconds=60.0 * (build < 2)) for build in range(4) for number in range(2 + build)]
    assert [sum(bool(one.seconds) for one in part) for part in split(entries, 2)] == [3, 2]


@pytest.fixture
def project(user, index):
    for version in ("1.0", "1.1", "1.2"):
        index.add("lib", version)
    user.write("uses.py", "import lib; assert lib.__version__ != '1.1'")
    user.write("matrix.toml", '[[grid]]\ncases = ["uses.py"]\nlib = { last = 3 }\n')
    return user


def test_shards_of_a_frozen_plan_ignore_a_release_in_mid_run_and_merge_in_any_order(project, index):
    assert project("plan", "--matrix", "matrix.toml", "--output", "plan.json").code == 0
    for number in (1, 2, 3):
        project.run("--plan", "plan.json", "--shard", f"{number}/3", "--results", number)
        index.add("lib", f"2.{number}")

    partly = project("merge", 3, 1, "--output", "a")
    assert partly.code == 3
    assert "Shard 2 of 3 is missing" in partly.err
    assert project("diff", "a", "a").code == 3
    assert project("merge", 2, "--output", "a").code == 0
    assert project("merge", 1, 2, 3, "a", "--output", "a", "--json").json["added"] == 0
    assert project("merge", 1, 2, 3, "--output", "b").code == 0
    one, other = (project("report", "--json", "--results", name) for name in "ab")
    assert one.cells == other.cells
    assert one.verdicts("lib") == {"1.0": "pass", "1.1": "failed", "1.2": "pass"}

    project.write("uses.py", "pass")
    changed = project("run", "--plan", "plan.json")
    assert (changed.code, "has changed since the plan was made" in changed.err) == (2, True)


def test_shards_that_planned_for_themselves_are_caught_if_they_differ(project, index):
    project.run("--matrix", "matrix.toml", "--shard", "1/2", "--results", 1)
    index.add("lib", "2.0")
    project.run("--matrix", "matrix.toml", "--shard", "2/2", "--results", 2)
    merged = project("merge", 1, 2, "--output", "both")
    assert (merged.code, "Shard 1 of 2 ran another plan" in merged.err) == (3, True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--shard", "0/3"], "I from 1 to N"),
        (["--shard", "1/9999"], "limit is 256"),
        (["--budget", "90"], "with a unit"),
        (["--baseline", "nowhere"], "nowhere"),
        (["--plan", "other.json"], "other.json: not a plan"),
        (["--plan", "other.json", "--with", "lib"], "--plan says what to run"),
    ],
)
def test_bad_options_are_refused(user, arguments, said):
    user.write("other.json", json.dumps({"cells": []}))
    ran = user("run", *arguments)
    assert (ran.code, said in ran.err) == (2, True), ran.err
