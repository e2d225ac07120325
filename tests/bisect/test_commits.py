"""`gpumatrix bisect --repo` on real clones."""

import os
import subprocess

import pytest

FINE = "def work(): pass"
BROKEN = "def work(): raise ValueError('the bug')"


class Repository:
    def __init__(self, folder):
        self.folder = folder
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        who = ("-c", "user.name=Tests", "-c", "user.email=tests@example.invalid")
        variables = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.check_output(["git", *who, *arguments], cwd=self.folder, env=variables, text=True).strip()

    def commit(self, subject, code=None):
        if code:
            (self.folder / "src/lib.py").write_text(code)
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def repository(tmp_path, make_project, user):
    make_project(tmp_path / "a clone", "lib")
    user.write("repro.py", "import lib\nlib.work()\n")
    return Repository(tmp_path / "a clone")


def test_the_guilty_commit_inside_a_merge_between_tags_on_release_branches(user, index, repository):
    index.add("lib", "1.0", FINE)
    index.add("lib", "1.1", BROKEN)
    repository.commit("Begin", FINE)
    repository.git("switch", "-c", "release")
    repository.commit("Release 1.0")
    repository.git("tag", "-a", "v1.0", "-m", "1.0")
    repository.git("switch", "-c", "feature", "main")
    guilty = repository.commit("Speed up the mask", BROKEN)
    repository.commit("Tidy")
    repository.git("switch", "main")
    repository.commit("Something else")
    repository.git("merge", "--no-ff", "feature", "-m", "Merge feature")
    repository.git("tag", "lib-1.1")
    [change] = user("bisect", "repro.py", "--over", "lib", "--repo", repository.folder, "--json").json["transitions"]
    assert (change["before"], change["after"], change["commit"]) == ("1.0", "1.1", guilty)
    assert repository.git("status", "--porcelain", "--branch") == "## main"


def test_release_good_and_main_bad(user, index, repository):
    index.add("lib", "1.0", FINE)
    index.add("lib", "1.1", FINE)
    repository.commit("Begin", FINE)
    arguments = ("bisect", "repro.py", "--over", "lib", "--repo", repository.folder)
    assert "The clone has no tag for 1.1" in user(*arguments).out
    repository.git("tag", "1.1")
    repository.commit("Harmless")
    guilty = repository.commit("Cache the mask", BROKEN)
    repository.commit("Break the build", "does not build")
    repository.commit("Mend the build", BROKEN)
    repository.commit("Later")
    said = " ".join(user(*arguments).out.split())
    assert f"It fails from commit {guilty[:10]}" in said and '"Cache the mask". ValueError: the bug' in said


def test_no_commit_is_named_where_one_that_does_not_build_hides_it(user, index, repository):
    index.add("lib", "1.0", FINE)
    index.add("lib", "1.1", FINE)
    good = repository.commit("Begin", FINE)
    repository.git("tag", "v1.1")
    repository.commit("Break the build", "does not build")
    bad = repository.commit("Mend the build", BROKEN)
    [change] = user("bisect", "repro.py", "--over", "lib", "--repo", repository.folder, "--json").json["transitions"]
    assert (change["after"], change["commit"]) == ("HEAD", None)
    assert [(step["before"], step["after"]) for step in change["commits"]] == [(good, bad)]
