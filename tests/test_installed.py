"""The product as users get it: from a wheel, from a git URL, and through nox."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from uv import find_uv_bin

ROOT = Path(__file__).parents[1]


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "a clone é"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests", "dist"))
    return folder


@pytest.mark.real
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_works_from_an_empty_folder(user, index, clone, tmp_path, source):
    uv = find_uv_bin()
    if source == "wheel":
        output(uv, "build", "--wheel", clone, "--out-dir", tmp_path / "dist")
        (what,) = (tmp_path / "dist").glob("*.whl")
    else:
        for command in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "a"]):
            output("git", "-C", clone, *command)
        what = f"git+{clone.as_uri()}"
    output(uv, "venv", "--python", sys.executable, tmp_path / "env")
    output(uv, "pip", "install", "--python", tmp_path / "env", what)
    shutil.rmtree(clone)

    def gpumatrix(*arguments, **options):
        return json.loads(output(tmp_path / "env/bin/gpumatrix", *arguments, cwd=user.folder, env=user.env, **options))

    index.add("lib", "1.0")
    user.write("repro.py", "import lib")
    assert gpumatrix("run", "repro.py", "--with", "lib==1.0", "--json")["cells"][0]["verdict"] == "pass"
    assert gpumatrix("cases", "--json") == user("cases", "--json").json
    assert len(gpumatrix("report", "--published", "--format", "json")["cells"]) >= 1500
    answer = gpumatrix("explain", "--json", input="RuntimeError: expect weight to be kInt")
    assert "pip install" in answer["matches"][0]["advice"]


def test_nox_lists_a_session_for_each_grid_without_an_index(user):
    listed = output(sys.executable, "-m", "nox", "--list", cwd=ROOT, env=user.env | {"UV_OFFLINE": "1"})
    grids = {grid["name"] for grid in tomllib.loads((ROOT / "matrix/default.toml").read_text())["grid"]}
    assert set(re.findall(r"(?m)^[*-] (\S+)", listed)) >= {"matrix", "tests", "lint", *grids}


@pytest.mark.real
def test_nox_passes_on_arguments_stdout_and_the_exit_code(online_user, clone):
    online_user.write("repro.py", "import not_installed")
    command = [sys.executable, "-m", "nox", "-f", clone / "noxfile.py", "-s", "matrix", "--", "repro.py", "--json"]
    done = subprocess.run(command, cwd=online_user.folder, env=online_user.env, capture_output=True)
    assert (done.returncode, json.loads(done.stdout)["cells"][0]["verdict"]) == (3, "aborted")
