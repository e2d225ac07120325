"""Thin: each session installs the project and calls the harness or a checker."""

import hashlib
import sys
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"
nox.options.sessions = ["lint", "tests"]

ROOT = Path(__file__).resolve().parent
PROJECT = nox.project.load_toml(ROOT / "pyproject.toml")


def install(session, *groups, extras=""):
    """nox reuses an environment without looking into it, so a stamp says what this one was made from."""
    stamp = Path(session.virtualenv.location, "stamp")
    wanted = hashlib.sha256(repr((PROJECT, groups, extras, ROOT)).encode()).hexdigest()
    if not stamp.exists() or stamp.read_text() != wanted:
        session.install("--editable", f"{ROOT}{extras}", *nox.project.dependency_groups(PROJECT, *groups))
        stamp.write_text(wanted)


def gpumatrix(session, *arguments, success_codes=(0,)):
    install(session)
    try:
        with session.chdir(session.invoked_from):
            session.run("gpumatrix", *arguments, stderr=None, success_codes=success_codes)
    except nox.command.CommandFailed as failure:
        sys.exit(failure.return_code)  # nox would make every failure exit 1


@nox.session
def matrix(session):
    """Run the matrix; arguments after -- go to `gpumatrix run`."""
    gpumatrix(session, "run", *session.posargs)


def add_grid(name):
    def grid(session):
        gpumatrix(session, "run", "--grid", name, *session.posargs)

    grid.__doc__ = f"Run the grid {name} of the default matrix."
    nox.session(name=name)(grid)


for grid in nox.project.load_toml(ROOT / "matrix/default.toml")["grid"]:
    add_grid(grid["name"])


@nox.session
def report(session):
    """Build the site of the published results in site/; arguments after -- go to `gpumatrix report`."""
    given = {argument.partition("=")[0] for argument in session.posargs}
    published = [] if given & {"--results", "--published"} else ["--published"]
    gpumatrix(session, "report", "--format", "html", "--output", "site", *published, *session.posargs)


@nox.session
def publish(session):
    """Run the full matrix and merge it into results/; arguments after -- go to `gpumatrix run`."""
    gpumatrix(session, "run", "--matrix", "full", *session.posargs, success_codes=(0, 1))  # failures are findings
    gpumatrix(session, "publish", "--output", str(ROOT / "results"))


@nox.session
def bench(session):
    """Time gpumatrix beside nox and tox; arguments after -- go to benchmarks/peers.py."""
    install(session, "bench")
    session.run("python", "benchmarks/peers.py", *session.posargs)


@nox.session
def tests(session):
    """Run the tests; arguments after -- go to pytest."""
    install(session, "test", extras="[cluster]")
    session.run("pytest", "--numprocesses=auto", *session.posargs)


@nox.session
def lint(session):
    """Check style, types and which room imports which."""
    install(session, "lint", extras="[cluster]")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy", "--strict")
    session.run("lint-imports")
