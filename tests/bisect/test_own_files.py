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


def test_a_result_goes_stale_with_what_its_forks_programs_and_compiled_code_read(user):
    pool = "import multiprocessing\ndef work(_):\n    {}\n"
    pool += "if __name__ == '__main__':\n    multiprocessing.get_context({!r}).Pool(1).map(work, [0])"
    scripts = {
        "updates.py": "open('data' + '.csv', 'r+').read()",
        "rewrites.py": "name = 'data' + '.csv'\nopen(name).read(); open(name, 'w').write('new')",
        "forks.py": pool.format("open('data' + '.csv').close()", "fork"),
        "spawns.py": pool.format("import package.inner", "spawn"),
        "starts.py": "import os\nassert os.system('python child.py') == 0",
        "connects.py": "import sqlite3\nsqlite3.connect('state.db')",
        "loads.py": "MODEL = 'my model'",
        "looks.py": "import os\nos.path.exists('flag')",
        "apart.py": "open('out.txt', 'w').write('new'); open('out.txt').read()",
    }
    edited = ["data.csv", "package/inner.py", "state.db", "my model/model.safetensors"]
    others = {"child.py": "import package", "package/__init__.py": "from . import inner"}
    for name, text in {**scripts, **others, **dict.fromkeys(edited, "")}.items():
        user.write(name, text)

    def reused():
        return {cell["case"] for cell in user.run(*scripts).cells if cell["reused"]}

    assert [reused(), reused()] == [set(), set(scripts)]
    for name in (*edited, "flag"):
        user.write(name, "# edited")
    assert reused() == {"apart.py"}


def test_a_test_goes_stale_only_with_what_its_own_forks_read(user, index):
    index.add("lib", "1.0")
    user.write(
        "test_forks.py",
        """
        import multiprocessing, lib, pytest

        @pytest.mark.parametrize("name", "ab")
        def test_reads(name):
            child = multiprocessing.get_context("fork").Process(target=open, args=[f"{name}.csv"])
            child.start(), child.join()
        """,
    )
    for edited, reused in (("ab", []), ("a", ["test_reads[b]"])):
        for name in edited:
            user.write(f"{name}.csv", edited)
        assert [cell["test"] for cell in user.run("test_forks.py", "--with", "lib").cells if cell["reused"]] == reused


def test_names_that_are_not_utf_8(user):
    (user.folder / "caf\udce9.csv").touch()
    user.write("reads.py", "import glob\nopen(*glob.glob('*.csv'))")
    assert user.run("reads.py").verdicts() == {"reads.py": "pass"}
    refused = user.run("reads.py", "--", "caf\udce9.csv")
    assert refused.code == 2 and "is not UTF-8" in refused.err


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


def test_a_folder_that_is_no_project_and_an_unset_variable_are_named(user):
    user.write("repro.py", "")
    ran = user("run", "repro.py", "--with", ".", "--pass-env", "NEVER_SET")
    assert ran.code == 2 and "neither pyproject.toml nor setup.py" in ran.err
    assert "NEVER_SET: it is not set" in ran.err
