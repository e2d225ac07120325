"""Installed files are hard links that environments share, so one write could change many verdicts."""

import shutil

import pytest

VANDALS = {
    "in python": "open(lib.__file__, 'a').write('\\nANSWER = 0')",
    "in a shell": "import subprocess; subprocess.run(f'echo ANSWER = 0 >> \"{lib.__file__}\"', shell=True, check=True)",
}
AXES = ("--with", "lib==1.0", "--with", "other==1.0", "--with", "other==2.0")


@pytest.fixture
def lib(user, index, tmp_path):
    user.env["UV_CACHE_DIR"] = str(tmp_path / "uv")
    index.add("lib", "1.0", "ANSWER = 42\n")
    for version in ("1.0", "2.0", "3.0"):
        index.add("other", version)
    user.write("victim.py", "import lib; assert lib.ANSWER == 42")


def installed(tmp_path):
    return list(tmp_path.glob("cache/envs/*/lib/*/site-packages/lib/__init__.py"))


@pytest.mark.parametrize("vandal", VANDALS)
def test_a_case_that_writes_to_its_environment_changes_no_other_verdict(user, lib, vandal):
    user.write("a_vandal.py", f"import lib\nassert lib.ANSWER == 42\n{VANDALS[vandal]}")
    ran = user.run("a_vandal.py", "victim.py", *AXES)
    assert [cell["verdict"] for cell in ran.cells] == ["pass"] * 4
    assert user.run("victim.py", "--with", "lib==1.0", "--with", "other==3.0").verdicts() == {"victim.py": "pass"}


@pytest.mark.parametrize("damage", ["edited", "deleted", "half built", "uv's cache cleaned"])
def test_an_environment_damaged_by_hand_is_made_anew(user, lib, tmp_path, damage):
    user.run("victim.py", *AXES)
    module = installed(tmp_path)[0]
    if damage == "edited":
        module.write_text(module.read_text().replace("42", "41"))
    elif damage == "deleted":
        module.unlink()
    elif damage == "half built":
        module.unlink()
        (module.parents[4] / "gpumatrix.json").unlink()
    else:
        shutil.rmtree(tmp_path / "uv")
    assert [cell["verdict"] for cell in user.run("victim.py", *AXES, "--force").cells] == ["pass"] * 2


def test_a_run_stays_within_its_disk_budget(user, index, tmp_path):
    user.env |= {"UV_CACHE_DIR": str(tmp_path / "uv"), "GPUMATRIX_DISK_BUDGET": "8MB"}
    for release in range(8):
        index.add("big", f"{release}.0", files={"big/weights": bytes([release]) * 2_000_000})
    user.write(
        "measures.py",
        f"""
        import subprocess
        search = ["find", {str(tmp_path)!r}, "-name", "weights", "-printf", "%i\\n"]
        copies = set(subprocess.run(search, capture_output=True).stdout.split())
        assert 1 <= len(copies) <= 4, copies
        """,
    )
    ran = user.run("measures.py", "--over", "big", "--jobs", 1)
    assert [cell["verdict"] for cell in ran.cells] == ["pass"] * 8


def test_a_download_that_environments_share_counts_once(user, index, tmp_path):
    """As NVIDIA's libraries do, each `lib` owns one small file together with `big`."""
    user.env |= {"UV_CACHE_DIR": str(tmp_path / "uv"), "GPUMATRIX_DISK_BUDGET": "25MB"}
    index.add("big", "1.0", files={"big/weights": bytes(9_000_000)})
    for release in range(4):
        index.add("lib", f"{release}.0", files={"big/__init__.py": f"# {release}"}, requires=["big"])
    user.write("repro.py", "import lib")
    assert user.run("repro.py", "--over", "lib", "--jobs", 1).code == 0
    assert user("cache", "--json").json["environments"] == 4


def test_pruning_frees_environments_and_keeps_results(user, lib, tmp_path):
    (tmp_path / "cache/bytecode").unlink()
    user.run("victim.py", *AXES)
    assert user("cache", "prune", "--older-than", 1, "--json").json["environments"] == 2
    assert user("cache", "prune", "--json").json["removed"] == 2
    assert [cell["reused"] for cell in user.run("victim.py", *AXES).cells] == [True, True]
    assert installed(tmp_path) == []
