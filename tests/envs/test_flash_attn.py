"""flash-attn comes as the one wheel that fits, as its Python code alone, or compiled on request."""

import pytest

from gpumatrix.envs.flash_attn import published_torch, wheel_name
from gpumatrix.envs.from_source import compile_jobs
from support.index import Index
from support.wheels import sdist, wheel

CHECK = "import flash_attn, torch; assert flash_attn.built_for == torch.__version__[:3], flash_attn.built_for"
BACKEND = r"""
    import os, zipfile, torch

    def build_wheel(folder, *_, **__):
        assert os.environ["FLASH_ATTENTION_FORCE_BUILD"] == "TRUE" and int(os.environ["MAX_JOBS"]) > 0
        with open(os.environ["BUILD_LOG"], "a") as log:
            print(torch.__version__, file=log)
        name = "flash_attn-2.7.3-py3-none-any.whl"
        with zipfile.ZipFile(f"{folder}/{name}", "w") as made:
            made.writestr("flash_attn/__init__.py", f"built_for = {torch.__version__[:3]!r}")
            about = "flash_attn-2.7.3.dist-info"
            made.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: flash-attn\nVersion: 2.7.3\n")
            made.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            made.writestr(f"{about}/RECORD", "")
        return name
    """


@pytest.fixture
def published(user, index, stack, older_python):
    """Wheels for torch 2.4 and 2.5, and none for 2.8."""
    for torch in ("2.4.1", "2.5.1", "2.8.0"):
        stack.torch(torch)
    index.add("einops", "0.8.0")
    source = {
        "flash_attn/__init__.py": "built_for = None",
        "backend.py": BACKEND,
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]',
    }
    index.publish("flash-attn", *sdist("flash-attn", "2.7.3", source))
    wheels = {}
    for torch in ("2.4", "2.5"):
        tag = f"cp{older_python.minor.replace('.', '')}"
        name = f"flash_attn-2.7.3+cu12torch{torch}cxx11abiFALSE-{tag}-{tag}-linux_x86_64.whl"
        wheels[name] = wheel("flash-attn", "2.7.3", {"flash_attn/__init__.py": f"built_for = {torch!r}"})[1]
        index.files[f"releases/download/v2.7.3/{name}"] = wheels[name]
    user.write("check.py", CHECK)
    return wheels


def run(user, *torches, more=()):
    return user.run("check.py", "--with=flash-attn==2.7.3", *(f"--with=torch=={one}" for one in torches), *more)


@pytest.mark.parametrize(
    ("release", "torch", "cuda", "local"),
    [
        ("2.5.8", "2.3.1", None, "cu122torch2.3cxx11abiFALSE"),
        ("2.6.3", "2.4.1", "12.4", "cu123torch2.4cxx11abiFALSE"),
        ("2.6.3", "2.1.2", "11.8", "cu118torch2.1cxx11abiFALSE"),
        ("2.7.4.post1", "2.6.0", None, "cu12torch2.6cxx11abiFALSE"),
        ("2.7.4.post1", "2.6.0", "12.6", "cu12torch2.6cxx11abiTRUE"),
        ("2.8.3.post1", "2.10.0", "13.0", "cu13torch2.10cxx11abiTRUE"),
    ],
)
def test_wheels_are_named_as_on_the_release_page(release, torch, cuda, local):
    expected = f"flash_attn-{release}+{local}-cp311-cp311-linux_x86_64.whl"
    assert wheel_name(release, published_torch(torch, cuda), "3.11") == expected


def test_each_torch_gets_its_own_wheel_and_nothing_compiles_unasked(user, index, published):
    ran = run(user, "2.4.1", "2.5.1", "2.8.0")
    assert ran.verdicts("torch") == {"2.4.1": "pass", "2.5.1": "pass", "2.8.0": "uninstallable"}
    assert "no wheel exists" in ran.cells[-1]["error"]
    assert not any(path.endswith(".tar.gz") for path in index.requests)

    index.requests.clear()
    assert [cell["reused"] for cell in run(user, "2.4.1", "2.5.1").cells] == [True, True]
    assert index.requests == []


def test_built_for_takes_another_torchs_wheel_here_from_a_folder(user, published, tmp_path):
    for name, content in published.items():
        (tmp_path / name).write_bytes(content)
    user.env["GPUMATRIX_FLASH_ATTN_WHEELS"] = str(tmp_path)
    [cell] = run(user, "2.5.1", more=["--built-for=2.4.1"]).cells
    assert cell["error"] == "AssertionError: 2.4"


@pytest.mark.parametrize("status", [401, 404, 429, 500, "down"])
def test_trouble_at_the_release_page_is_aborted(user, published, plan, status):
    page = Index()
    page.status = status
    user.env["GPUMATRIX_FLASH_ATTN_WHEELS"] = page.root
    if status == "down":
        page.close()
    [row] = plan("--with=flash-attn==2.7.3", "--with=torch==2.4.1")
    page.close()
    assert row["action"] == "aborted"


def test_a_case_without_kernels_gets_the_python_code_from_the_source_archive(user, index, published):
    header = (
        '# /// script\n# dependencies = ["flash-attn"]\n# [tool.gpumatrix]\n# without-kernels = ["flash-attn"]\n# ///'
    )
    user.write("test_code.py", f"{header}\nimport flash_attn\ndef test_it(): assert flash_attn.built_for is None")
    index.password = "s3cret/+"
    user.env["UV_DEFAULT_INDEX"] = index.url.replace("://", "://me:s3cret%2F+@")
    [cell] = user.run("test_code.py", "--with=torch==2.8.0").cells
    assert (cell["verdict"], cell["packages"]["flash-attn"]) == ("pass", "2.7.3")


def test_a_compiled_wheel_is_kept_for_its_own_torch_alone(user, index, stack, published, tmp_path):
    stack.torch("2.9.1")
    for tool in ("ninja", "psutil", "setuptools", "wheel"):
        index.add(tool, "1.0")
    user.write("cuda/bin/nvcc", "").chmod(0o755)
    user.env |= {"CUDA_HOME": str(user.folder / "cuda"), "BUILD_LOG": str(tmp_path / "log")}
    assert run(user, "2.8.0", "2.9.1", more=["--build-from-source"]).verdicts("torch") == {
        "2.8.0": "pass",
        "2.9.1": "pass",
    }
    assert run(user, "2.8.0", more=["--build-from-source", "--with=ninja"]).verdicts() == {"check.py": "pass"}
    assert sorted((tmp_path / "log").read_text().split()) == ["2.8.0", "2.9.1"]

    user.env["NVCC_APPEND_FLAGS"] = "-DFLASHATTENTION_DISABLE_DROPOUT"
    [cell] = run(user, "2.8.0", more=["--build-from-source"]).cells
    assert cell["origins"]["flash-attn"].endswith("DISABLE_DROPOUT")
    assert len((tmp_path / "log").read_text().split()) == 3


@pytest.mark.parametrize(("gibibytes", "cores", "jobs"), [(4, 64, 1), (64, 64, 8), (512, 8, 8)])
def test_compile_jobs_are_bounded_by_memory_and_cores(gibibytes, cores, jobs):
    assert compile_jobs(gibibytes << 30, cores) == jobs
