"""Scripts, test files and folders that users bring."""

from support.index import Index


def only(ran):
    [cell] = ran.cells
    return cell


def test_a_script_runs_as_python_would_run_it_and_goes_stale_with_what_it_loads(user, index):
    for name in ("from-header", "from-with", "from-file"):
        index.add(name, "1.0")
    user.write("requirements.txt", "from-file\n")
    user.write("data/input.txt", "fine")
    user.write("tools/beside.py", "STATUS = 0\n")
    script = user.write(
        "tools/repro.py",
        """
        # /// script
        # dependencies = ["from-header"]
        # ///
        import sys, beside, from_header, from_with, from_file
        assert __name__ == "__main__" and sys.argv[0].endswith("repro.py")
        assert sys.argv[1:] == ["--size", "two words", "--json"], sys.argv
        assert open("data/input.txt").read() == "fine"
        sys.exit(beside.STATUS)
        """,
    )

    def run(*more):
        given = ("--with", "from-with", "--requirements", "requirements.txt", "--", "--size", "two words", "--json")
        cell = only(user.run("tools/repro.py", *given, *more))
        return cell["verdict"], cell["reused"]

    assert [run(), run()] == [("pass", False), ("pass", True)]
    assert run("--more") == ("failed", False)
    script.write_text(script.read_text() + "# edited\n")
    assert run() == ("pass", False)
    user.write("tools/beside.py", "STATUS = 3\n")
    assert run() == ("failed", False)


def test_a_test_folder_with_its_conftest_against_the_users_own_project(user, make_project):
    make_project(user.folder, "mine")
    user.write("src/mine.py", "ANSWER = 42\n")
    user.write("tests/conftest.py", "import pytest\n@pytest.fixture\ndef answer(): return 42\n")
    user.write("tests/unit/test_mine.py", "import mine\ndef test_answer(answer): assert mine.ANSWER == answer\n")
    assert user.run("tests", "--with", ".").verdicts() == {"unit/test_mine.py::test_answer": "pass"}
    user.write("src/mine.py", "ANSWER = 41\n")
    assert user.run("tests", "--with", ".").verdicts() == {"unit/test_mine.py::test_answer": "failed"}


def test_probes_share_the_hub_cache_and_the_first_fills_it_alone(user, index, tmp_path):
    for minor in range(3):
        index.add("lib", f"1.{minor}")
    hub = tmp_path / "hub"
    hub.mkdir()
    user.env |= {"HF_HOME": str(hub), "HF_ENDPOINT": "http://127.0.0.1:9", "HF_TOKEN": "hf_private"}
    user.write(
        "repro.py",
        """
        import os, time, lib
        assert os.environ["HF_ENDPOINT"].endswith(":9") and "HF_TOKEN" not in os.environ
        model = os.path.join(os.environ["HF_HOME"], "model")
        if not os.path.exists(model):
            open(f"{model}-fetched-by-{lib.__version__}", "w").close()
            time.sleep(1)
            open(model, "w").close()
        """,
    )
    ran = user("bisect", "repro.py", "--over", "lib", "--jobs", "3", "--json")
    assert set(ran.verdicts("lib").values()) == {"pass"}
    assert sorted(path.name for path in hub.iterdir()) == ["model", "model-fetched-by-1.2"]


def test_hub_trouble_is_aborted_and_a_401_says_how_to_pass_a_token(user):
    hubs = {status: Index() for status in (401, 503)}
    for status, hub in hubs.items():
        hub.status = status
        user.write(f"gets_{status}.py", f"import urllib.request\nurllib.request.urlopen({hub.root!r})\n")
    errors = {cell["case"]: (cell["verdict"], cell["error"]) for cell in user.run("gets_*.py").cells}
    for hub in hubs.values():
        hub.close()
    assert {verdict for verdict, _ in errors.values()} == {"aborted"}
    assert "--pass-env HF_TOKEN" in errors["gets_401.py"][1] and "HF_TOKEN" not in errors["gets_503.py"][1]
