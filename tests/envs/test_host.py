"""`host`: the other axes over an existing installation, here and from a bundle."""

import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import distributions
from io import BytesIO

import pytest

from gpumatrix.envs.freeze import read_freeze
from support.nvml import H100, FakeGpus
from support.user import Ran
from support.wheels import sdist, wheel

VENDOR = "2.3.0a0+40ec155e58.nv24.3"
SCRIPT = """
    import importlib.util, lib, sympy, torch
    assert "nv24" in torch.__version__ and not importlib.util.find_spec("unrelated")
    """
PLAN = ["show.py", "--with=torch==host", "--with=lib==1.0", "--with=lib==2.0"]


@pytest.fixture
def host(user, index, stack, tmp_path):
    """A container whose torch declares one package that is not there, and a bound that another one breaks."""
    folder = tmp_path / "host"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    torch = stack.torch_files(VENDOR, "12.4", sees_gpu=False)
    for name, version, files, requires in [
        ("torch", VENDOR, torch, ["nvidia-cudnn-cu12==9", "sympy==1.12", "typing-extensions"]),
        *((name, "1.13", {f"{name}.py": ""}, []) for name in ("sympy", "typing_extensions", "unrelated")),
    ]:
        site = next(folder.glob("lib/*/site-packages"))
        zipfile.ZipFile(BytesIO(wheel(name, version, files, requires)[1])).extractall(site)
    index.add("lib", "1.0", requires=["torch>=2.3", "typing-extensions"])
    index.add("lib", "2.0", requires=["torch", "typing-extensions>=4"])
    index.add("typing-extensions", "4.0")
    user.write("show.py", SCRIPT)
    user.write("freeze.txt", f"torch=={VENDOR}\nsympy==1.13\ntyping_extensions==1.13\nunrelated==1.13")
    return folder


def test_the_hosts_torch_is_borrowed_and_the_host_is_left_as_it_was(user, host):
    before = sorted(host.rglob("*"))
    ran = user.run(*PLAN, "--python", host)
    assert ran.verdicts("typing-extensions") == {"1.13": "pass", "4.0": "pass"}
    assert {(cell["packages"]["torch"], cell["cuda"]) for cell in ran.cells} == {(VENDOR, "12.4")}
    assert sorted(host.rglob("*")) == before


def test_a_hosts_torch_is_the_build_that_it_is(user, host, plan):
    FakeGpus(user, H100)
    rows = plan("--with=torch==host", "--python", host, "--cuda=12.4", "--cuda=11.8")
    assert [(row["action"], row["reason"]) for row in rows] == [
        ("run", "ran on the CPU: this torch (12.4 build) cannot use the GPU"),
        ("skipped", "the torch that was named is the 12.4 build, not 11.8"),
    ]
    assert rows[0]["device"] == "cpu"


def test_a_package_that_the_host_lacks_is_a_usage_error(user, host):
    ran = user("run", "show.py", "--with=torhc==host", "--python", host)
    assert ran.code == 2
    assert "Did you mean 'torch'?" in ran.err


def test_a_bundle_runs_over_the_host_with_no_request_and_its_results_merge(user, index, host):
    made = user("bundle", *PLAN, "--freeze=freeze.txt", "--output=made", "--no-harness", "--json").json
    assert [name.split("-py3")[0] for name in made["wheels"]] == ["lib-1.0", "lib-2.0", "typing_extensions-4.0"]
    assert made["command"] == f"gpumatrix run --bundle made {' '.join(PLAN)}"
    bundle = shutil.move(user.folder / "made", user.folder / "moved here")
    assert "127.0.0.1" not in (bundle / "bundle.json").read_text()

    index.requests.clear()
    there = ["--bundle", bundle, "--python", host]
    assert user.run(*PLAN, *there).verdicts("lib") == {"1.0": "pass", "2.0": "pass"}
    [other] = user.run("show.py", "--with=torch==host", "--with=lib==3.0", *there).cells
    assert other["verdict"] == "aborted"
    assert "the bundle lacks this combination" in other["error"]
    assert index.requests == []

    assert [cell["reused"] for cell in user.run(*PLAN, "--python", host).cells] == [True, True]

    next(bundle.rglob("lib-1.0*")).write_bytes(b"PK")
    assert user.run(*PLAN, *there, "--results=cut").verdicts("lib") == {"1.0": "aborted", "2.0": "pass"}


def test_a_bundle_refuses_a_host_that_is_not_the_one_frozen(user, host):
    user.write("freeze.txt", "torch==2.5.1")
    assert user("bundle", *PLAN, "--freeze=freeze.txt", "--output=made", "--no-harness").code == 0
    ran = user.run(*PLAN, "--bundle=made", "--python", host)
    assert ran.code == 3
    assert "lacks torch 2.5.1" in ran.cells[0]["error"]


def test_a_bundle_takes_the_targets_wheels_and_builds_source_archives(user, index):
    for tag in ("cp312-cp312-manylinux_2_17_aarch64", "cp312-cp312-manylinux_2_35_aarch64", "cp312-cp312-linux_x86_64"):
        index.add("lib", "1.0", tag=tag, requires=["plain"])
    name, built = wheel("plain", "1.0", {"plain.py": ""})
    source = {
        "backend.py": f"def build_wheel(to, *_, **__):\n open(to + '/{name}', 'wb').write({built!r})\n return '{name}'",
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]',
    }
    index.publish("plain", *sdist("plain", "1.0", source))
    user.write("empty.py", "")
    target = ["--python=3.12", "--platform=aarch64", "--no-harness"]
    made = user("bundle", "empty.py", "--with=lib==1.0", *target, "-o", "made", "--json").json
    assert made["wheels"] == ["lib-1.0-cp312-cp312-manylinux_2_17_aarch64.whl", name]
    assert "plain.py" in zipfile.ZipFile(user.folder / "made/wheels" / name).namelist()


def test_a_bundle_is_whole_or_absent_and_never_replaces_other_files(user, index, host):
    kept = user.write("mine/notes.txt", "")
    assert user("bundle", *PLAN, "--freeze=freeze.txt", "--output=mine").code == 2
    assert kept.exists()
    index.files.clear()
    assert user("bundle", *PLAN, "--freeze=freeze.txt", "--output=made", "--no-harness").code == 3
    assert not list(user.folder.glob("*made*")) + list(user.folder.glob(".bundle*"))


@pytest.mark.real
def test_the_launcher_needs_only_the_targets_python(online_user, tmp_path):
    """The target is a bare interpreter that is said to have pandas, which running a script does not need."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    online_user.write("freeze.txt", f"pandas=={next(iter(distributions(name='pandas'))).version}")
    online_user.write("show.py", "import six")
    plan = ["show.py", "--with=six==1.16.0"]
    assert online_user("bundle", *plan, "--freeze=freeze.txt", "--output=made").code == 0
    command = [tmp_path / "bare/bin/python", "made/gpumatrix", "run", "--json", "--bundle=made", *plan]
    done = subprocess.run(command, cwd=tmp_path, env={"HOME": str(tmp_path)}, capture_output=True, text=True)
    assert Ran(done.returncode, done.stdout, done.stderr).verdicts() == {"show.py": "pass"}

    with zipfile.ZipFile(next(tmp_path.glob("made/wheels/gpumatrix-*")), "a") as edited:
        edited.writestr("gpumatrix/added_later.py", "")
    subprocess.run(command, cwd=tmp_path, env={"HOME": str(tmp_path)}, capture_output=True, check=True)
    assert list(tmp_path.glob(".cache/gpumatrix/harness/*/gpumatrix/added_later.py"))


def test_freeze_files_are_read_as_pip_writes_them(tmp_path):
    lines = [
        "\ufeffPackage    Version",
        "---------- -------",
        "PyYAML     6.0.1",
        "Typing_Extensions == 4.9.0  # ours",
        "torch @ file:///opt/wheels/torch-2.3.0a0%2Bnv24.3-cp310-cp310-linux_x86_64.whl#sha256=00",
        "conda-made @ file:///croot/conda-made_1700000000/work",
        "-e git+https://example.org/mine.git#egg=mine",
    ]
    (tmp_path / "freeze.txt").write_text("\r\n".join(lines), "utf-8")
    assert read_freeze(tmp_path / "freeze.txt") == {
        "pyyaml": "6.0.1",
        "typing-extensions": "4.9.0",
        "torch": "2.3.0a0+nv24.3",
    }
