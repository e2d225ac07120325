import os
import subprocess
import sys

import pytest

from gpumatrix.advise.check import check_pinned
from gpumatrix.advise.knowledge import Knowledge
from gpumatrix.advise.pinned import Pinned, read_pinned
from gpumatrix.model.errors import UsageError
from gpumatrix.model.words import Category, Kind
from gpumatrix.results.store import encode
from support.evidence import along, case, ran
from support.nvml import GTX_1080, H100, FakeGpus

AT_IMPORT = 'File "lib/__init__.py", line 1, in <module>'
FILES = {
    "requirements.txt": """\ufeff# the stack\r
Torch == 2.4.1+cu118  # for the old cluster\r
huggingface_hub==0.26.0 ; python_version >= "3"\r
huggingface_hub==0.20.0 ; python_version < "3"\r
peft>=0.9\r
""",
    "pylock.toml": """lock-version = "1.0"
packages = [
  { name = "torch", version = "2.4.1+cu118" },
  { name = "huggingface-hub", version = "0.26.0", marker = "'hub' in extras" },
  { name = "numpy", version = "1.0", marker = "sys_platform == 'win32'" },
  { name = "peft", vcs = { type = "git", commit-id = "abc" } },
]""",
    "uv.lock": """version = 1
package = [
  { name = "torch", version = "2.4.1+cu118", resolution-markers = ["python_version < '3'", "python_version >= '3'"] },
  { name = "torch", version = "1.4.0", resolution-markers = ["python_version < '3'"] },
  { name = "huggingface-hub", version = "0.26.0" },
  { name = "peft", version = "0.9.0" },
  { name = "peft", version = "0.10.0" },
]""",
}


@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_file_gives_the_same_pins(tmp_path, name):
    (tmp_path / name).write_text(FILES[name], "utf-8")
    pinned = read_pinned(tmp_path / name)
    assert pinned.versions == {"torch": "2.4.1+cu118", "huggingface-hub": "0.26.0", "cuda": "11.8"}
    assert pinned.unpinned == ["peft"]


@pytest.mark.parametrize(("name", "text"), [("pyproject.toml", "[project]"), ("uv.lock", "[["), ("r.txt", "torch 2")])
def test_another_file_is_refused_by_name(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match=name):
        read_pinned(tmp_path / name)


def checked(target, cells, **versions):
    return check_pinned("pins", Pinned(versions, [], True), Knowledge([target], cells, {}))


@pytest.mark.parametrize(
    ("header", "traceback", "is_broken"),
    [
        ({}, None, False),
        ({}, AT_IMPORT, True),
        ({"category": Category.ABI}, None, True),
        ({"category": Category.GPU_ARCH}, None, False),
        ({"kind": Kind.USAGE}, AT_IMPORT, False),
    ],
)
def test_only_what_needs_no_feature_breaks_the_stack(header, traceback, is_broken):
    answer = checked(case("lib", **header), ran("reproduced", lib="1", fields={"traceback": traceback}), lib="1")
    assert (len(answer.matches), answer.is_broken) == (1, is_broken)


def test_a_health_check_breaks_vouches_or_leaves_unknown():
    target, cells = case("lib", kind=Kind.HEALTH, signatures=()), along("lib", {"1": "failed", "3": "pass"})
    answers = [checked(target, cells, lib=release) for release in "1234"]
    assert [one.is_broken for one in answers] == [True, False, False, False]
    assert [bool(one.healthy) for one in answers] == [False, False, True, False]
    assert [one.unknown.get("lib") for one in answers] == [None, "never run", None, "never run"]
    assert answers[1].possible == ["example"]


def test_a_case_of_a_package_that_is_not_there_does_not_apply():
    assert checked(case("lib", "other", fixed_in="lib"), ran("reproduced", lib="1", other="1"), lib="1").matches == []


def test_pins_that_no_installer_accepts_are_broken():
    answer = checked(case("lib"), [], torch="2.6.0", xformers="0.0.28.post1")
    assert answer.is_broken
    assert answer.observed[0].command.endswith("xformers==0.0.29.post3")


def test_a_feature_bug_fails_only_under_strict(user):
    cells = along("hqq", {"0.2.0": "reproduced", "0.2.2": "pass"}, torch="2.4.1", fields={"target": "hqq_int4_pack"})
    user.write("results/cells.jsonl", b"".join(map(encode, cells)).decode())
    user.write("requirements.txt", "torch==2.4.1\nhqq==0.2.0\npeft\n")
    lenient = user("check", "requirements.txt", "--results", "results")
    assert lenient.code == 0
    assert "hqq's torchao_int4 backend" in lenient.out
    assert "pip install hqq==0.2.2  # fixes it; measured on a CPU" in lenient.out
    strict = user("check", "requirements.txt", "--results", "results", "--strict", "--json")
    assert (strict.code, [match["case"] for match in strict.json["matches"]]) == (1, ["hqq_int4_pack"])
    assert (strict.json["packages"], strict.json["unknown"]) == (
        {"hqq": "0.2.0", "torch": "2.4.1"},
        {"peft": "not pinned"},
    )


TORCH = """
from types import SimpleNamespace as Space
print("libraries talk")
version = Space(cuda="12.8", hip=None)
_C = Space(_cuda_getArchFlags=lambda: "sm_70 sm_80 sm_90a sm_120")
cuda = Space(is_available=lambda: False)
"""
UNDEFINED = "raise ImportError('/lib/flash_attn_2_cuda.cpython-311.so: undefined symbol: _ZN3c104cuda')"


def environment(user, python=sys.executable, **packages):
    """A real virtual environment, with modules that stand for the packages."""
    folder = user.folder / "env"
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    site = next(folder.glob("lib/python*/site-packages"))
    for name, (version, source) in {"torch": ("2.8.0", TORCH), **packages}.items():
        user.write(site / name / "__init__.py", source)
        user.write(site / f"{name}-{version}.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n")
    (user.folder / "results").mkdir()
    return folder


def broken(ran):
    return {one["subject"]: one for one in ran.json["observed"] if one["is_broken"]}


def test_extensions_are_loaded_for_real_and_a_crash_is_survived(user, older_python):
    crash = "import os; os.kill(os.getpid(), 9)"
    folder = environment(
        user, older_python.path, flash_attn=("2.6.3", UNDEFINED), torchaudio=("2.8.0", crash), peft=("0.9.0", "")
    )
    ran = user("check", "--json", "--results", "results", env=user.env | {"VIRTUAL_ENV": str(folder)})
    assert (ran.code, sorted(broken(ran))) == (1, ["flash-attn", "torchaudio"])
    assert "flash_attn-2.8.3%2Bcu12torch2.8cxx11abiTRUE" in broken(ran)["flash-attn"]["command"]
    assert [(one["case"], one["seen_here"]) for one in ran.json["matches"]] == [("flash_attn_undefined_symbol", True)]


@pytest.mark.parametrize(
    ("gpu", "driver", "said"),
    [(H100, "570.1", None), (GTX_1080, "570.1", "torch==2.8.0+cu126"), (H100, "470.1", "needs driver 525")],
)
def test_torch_must_have_code_for_the_gpu_and_driver(user, gpu, driver, said):
    FakeGpus(user, gpu, driver=driver)
    ran = user("check", "--python", environment(user), "--results", "results")
    assert (ran.code, (said or "torch has code for") in " ".join(ran.out.split())) == (int(bool(said)), True)


def test_run_uses_that_very_environment_and_leaves_it_unchanged(user):
    folder = environment(user, diffusers=("0.36.0", "import diffusers.utils.torch_utils"))
    user.write(next(folder.glob("lib/*/*/diffusers")) / "utils/torch_utils.py", "import torch; torch.xpu")

    def state():
        return {path: os.lstat(path).st_mtime_ns for path in folder.rglob("*")}

    before = state()
    ran = user("check", "--python", "env", "--run", "--case", "diffusers_torch_xpu", "--json", "--results", "results")
    assert (ran.code, set(ran.verdicts().values())) == (1, {"reproduced"})
    assert [(one["case"], one["breaks_stack"]) for one in ran.json["matches"]] == [("diffusers_torch_xpu", True)]
    assert state() == before
    assert subprocess.run([folder / "bin/python", "-Bc", "import pytest"], capture_output=True).returncode == 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("--python", "nowhere"), "no interpreter"),
        (("r.txt", "--run"), "without a file"),
        (("--run", "--case", "hqq_int4_pak"), "Did you mean 'hqq_int4_pack'"),
    ],
)
def test_bad_usage_is_refused(user, arguments, said):
    ran = user("check", *arguments)
    assert (ran.code, said in ran.err) == (2, True)
