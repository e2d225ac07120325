"""`gpumatrix bisect` over tiny releases."""

FINE = "def work(): pass"
SCRIPT = "import lib\nlib.work()\n"


def raising(error):
    return f"def work(): raise {error}"


def transitions(ran):
    return [(one["before"], one["after"], one["from"], one["to"]) for one in ran.json["transitions"]]


def words(text):
    return " ".join(text.split())


def test_a_short_regression_between_passing_ends(user, index):
    releases = {
        **dict.fromkeys(["1.0.0", "1.0.1", "1.0.2"], FINE),
        "1.1.0": raising("ValueError('the mask has size 16, `not` <8> at %s' % object())"),
        "1.1.1": raising("ValueError('the mask has size 40, `not` <8> at %s' % object())"),
        **dict.fromkeys(["1.1.2", "1.1.3"], FINE),
    }
    for day, (number, code) in enumerate(releases.items(), 1):
        index.add("lib", number, code, date=f"2024-01-0{day}")
    index.add("lib", "1.2.0", "import gone", yanked=True)
    user.write("repro.py", f'# /// script\n# dependencies = ["lib==1.1.0"]\n# ///\n{SCRIPT}')

    ran = user("bisect", "repro.py", "--over", "lib>=1", "--json")
    assert transitions(ran) == [("1.0.2", "1.1.0", "pass", "failed"), ("1.1.1", "1.1.2", "failed", "pass")]
    assert ran.json["constraint"] == "lib!=1.1.0,!=1.1.1"
    assert [one["version"] for one in ran.json["releases"] if one["evidence"] == "inferred"] == ["1.0.1"]
    assert set(ran.verdicts("lib")) == set(releases) - {"1.0.1"}
    assert ran.code == 0

    stored = sorted((user.folder / ".gpumatrix/results").iterdir())
    text = user("bisect", "repro.py", "--over", "lib>=1").out
    assert sorted((user.folder / ".gpumatrix/results").iterdir()) == stored, "the second search ran something"
    assert "Broke in 1.1.0 (2024-01-04); the release before it is 1.0.2 (2024-01-03): ValueError: the mask" in words(
        text
    )
    assert "yanked 1.2.0" in words(text)
    assert "gpumatrix shell repro.py --with lib==1.1.0" in text
    assert max(len(line) for line in text.splitlines()) <= 80

    quick = user("bisect", "repro.py", "--over", "lib>=1", "--quick").out
    assert "exits 0" in words(quick) and "add an assertion" in words(quick) and "--quick ran nothing" in words(quick)

    markdown = user("bisect", "repro.py", "--over", "lib>=1.1", "--yanked", "--format", "markdown").out
    assert "| 1.2.0 | unimportable (ModuleNotFoundError) |" in markdown
    assert "```text\nlib>=1.1.2,<1.2.0\n```" in markdown
    assert "```text\nValueError: the mask has size 16, `not` <8>" in markdown


def test_unknown_releases_widen_the_interval_and_one_error_gives_way_to_another(user, index):
    index.add("lib", "1.0", FINE)
    index.add("lib", "1.1", FINE, requires=["nowhere"])
    index.add("lib", "1.2", raising("KeyError('other')"))
    index.add("lib", "1.3", raising("ValueError('the bug')"))
    user.write("repro.py", SCRIPT)
    ran = user("bisect", "repro.py", "--over", "lib", "--json")
    assert transitions(ran) == [("1.0", "1.2", "pass", "failed"), ("1.2", "1.3", "failed", "failed")]
    assert ran.json["constraint"] == "lib<1.1"
    [only] = user("bisect", "repro.py", "--over", "lib", "--signature", "the b.g", "--json").json["transitions"]
    assert (only["before"], only["unknown_between"], only["after"]) == ("1.0", ["1.1", "1.2"], "1.3")


def test_a_pass_that_does_not_repeat_is_no_boundary(user, index, tmp_path):
    mark = str(tmp_path / "ran-once")
    index.add("lib", "1.0", FINE)
    index.add("lib", "1.1", f"import os\ndef work(): os.mkdir({mark!r})")
    index.add("lib", "1.2", raising("ValueError('the bug')"))
    user.write("repro.py", SCRIPT)
    ran = user("bisect", "repro.py", "--over", "lib", "--json")
    assert ran.verdicts("lib")["1.1"] == "flaky"
    assert transitions(ran) == [("1.0", "1.2", "pass", "failed")]


def test_a_forced_dependency_is_blamed_only_where_it_is_the_cause(user, index):
    for number in ("1.0", "2.0"):
        index.add("idle", number)
        index.add("dep", number, f"def check(): assert {number} < 2, 'dep broke it'")
    code = "import dep\ndef work(): dep.check()"
    index.add("lib", "1.0", raising("KeyError('its own')"), requires=["dep<2", "idle<2"])
    index.add("lib", "1.1", code, requires=["dep<2", "idle>=2"])
    index.add("lib", "1.2", code, requires=["dep>=2", "idle<2"])
    user.write("repro.py", SCRIPT)
    own, forced = (one["cause"] for one in user("bisect", "repro.py", "--over", "lib", "--json").json["transitions"])
    assert (own["finding"], own["moved"]) == ("package", {"idle": ["1.0", "2.0"]})
    assert (forced["finding"], forced["culprits"]) == ("others", ["dep"])
    said = words(user("bisect", "repro.py", "--over", "lib").out)
    assert "The cause is dep, not lib alone: lib 1.2 passes with dep 1.0." in said


def test_other_versions_move_only_when_forced(user, index):
    index.add("dep", "1.0")
    index.add("dep", "2.0", date="2025-01-01")
    index.add("lib", "1.0", raising("ValueError('old')"), requires=["dep"], date="2023-01-01")
    index.add("lib", "1.1", FINE, requires=["dep<2"])
    user.write("repro.py", SCRIPT)
    user.write("requirements.txt", "lib==1.1\n")
    arguments = ("bisect", "repro.py", "--over", "lib", "--requirements", "requirements.txt")
    ran = user(*arguments, "--json")
    assert {cell["packages"]["dep"] for cell in ran.cells} == {"1.0"}
    assert ran.json["transitions"][0]["cause"] is None
    assert "gpumatrix shell repro.py --with lib==1.0 --with dep==1.0 --as-of" in user(*arguments).out


def test_each_test_of_a_file_has_its_own_changes(user, index):
    index.add("lib", "1.0.0", "raise RuntimeError('cannot start')")
    for patch in (1, 2, 3):
        index.add("lib", f"1.0.{patch}", FINE)
    user.write(
        "test_lib.py",
        """
        import lib, pytest
        def test_works(): lib.work()
        def test_skips(): pytest.skip("never here")
        """,
    )
    ran = user("bisect", "test_lib.py", "--over", "lib>=1.0.1", "--json")
    assert set(ran.verdicts("lib")) == {"1.0.1", "1.0.3"}, "a test that always skips was followed"
    ran = user("bisect", "test_lib.py", "--over", "lib<1.0.2", "--json")
    assert [(one["case"], one["after"], one["from"]) for one in ran.json["transitions"]] == [
        ("test_lib.py::test_works", "1.0.1", "unimportable")
    ]


def test_a_missing_dependency_stops_the_search_and_blames_no_release(user, index):
    for minor in range(5):
        index.add("lib", f"1.{minor}", FINE)
    user.write("repro.py", "import yaml\n")
    ran = user("bisect", "repro.py", "--over", "lib")
    assert "add --with pyyaml" in words(ran.out) and "not run 1.1, 1.2, 1.3" in words(ran.out)
    assert ran.code == 3


def test_bad_usage_is_named(user, index):
    for name in ("lib", "dep"):
        index.add(name, "1.0")
        index.add(name, "1.1")
    user.write("repro.py", SCRIPT)
    for arguments, said in [
        ((), "--over with the releases of one package"),
        (("--over", "lib>1.0"), "holds only lib 1.1"),
        (("--over", "lib", "--with", "dep==1.0", "--with", "dep==1.1"), "dep was given 2 values"),
        (("--over", "lib", "--signature", "("), "not a regular expression"),
        (("--over", "lib", "--repo", "nowhere"), "not a git clone"),
    ]:
        ran = user("bisect", "repro.py", *arguments)
        assert ran.code == 2 and said in ran.err
