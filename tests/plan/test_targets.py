"""Names, globs, files and folders -> targets."""

import pytest

from gpumatrix.model.errors import UsageError
from gpumatrix.plan.targets import corpus, find_targets

MAIN = "\nif __name__ == '__main__':\n    "
HEADER = """# /// script
# dependencies = ["torch"]
#
# [tool.gpumatrix]
# category = "dtype"
# signatures = ["same dtype"]
# fixed-in = "Flash_Attn"
# timeout = 1.5
# ///
"""


@pytest.fixture
def find(tmp_path):
    def found(files, *words):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        return find_targets(words or files, tmp_path)

    return found


@pytest.mark.parametrize(
    ("name", "source", "is_script"),
    [
        ("a.py", "print(1)", True),
        ("a.py", "def test_x(tmp_path): ...", False),
        ("a.py", "def test(): ...", False),
        ("a.py", "try:\n    def test_x(): ...\nexcept ImportError: ...", False),
        ("a.py", "class TestX:\n    def test_x(self): ...", False),
        ("a.py", f"import unittest\nclass X(unittest.TestCase): ...{MAIN}unittest.main()", False),
        ("a.py", f"import pytest\ndef test_x(tmp_path): ...{MAIN}pytest.main([__file__])", False),
        ("a.py", f"def test_x(): ...\ndef test_y(): ...{MAIN}test_x()", False),
        ("a.py", f"def test(model, loader): ...{MAIN}test(1, 2)", True),
        ("a.py", f"def testing_helper(): ...{MAIN}train()", True),
        ("a.py", f"def test_step(model, batch): ...{MAIN}train()", True),
        ("a.py", "class Tester:\n    def __init__(self): ...\n    def test(self): ...\nTester().test()", True),
        ("test_a.py", f"def test_x(): ...{MAIN}test_x()", False),
        ("test_a.py", f"def test_x(dtype): ...{MAIN}test_x('half')", True),
        ("test_a.py", "from shared import TestAttention", False),
        ("test_a.py", "from shared import *", False),
        ("test_a.py", "test_half = make_test('half')", False),
        ("test_a.py", "for one in 'ab':\n    globals()[f'test_{one}'] = make_test(one)", False),
        ("test_a.py", "def check_x(): ...", False),
        ("test_a.py", "seed(0)\nclass Decoding(Base):\n    def test_x(self): ...", False),
        ("a.py", "class Decoding(TestCasePlus):\n    def test_x(self): ...", False),
        ("test_a.py", "class Net(Module):\n    def test_step(self): ...\nfit(Net())", True),
        ("test_a.py", "from torch import *\ntest_data = ones(1)\nprint(zeros(1))", True),
        ("test_a.py", "import torch, flash_attn", True),
        ("test_a.py", "import torch\nprint(torch.ones(1))", True),
    ],
)
def test_script_or_tests(find, name, source, is_script):
    assert find({name: source})[0].is_script is is_script


def test_a_folder_gives_its_tests_and_cases_only(find):
    files = dict.fromkeys(("test_a.py", "deep/b_test.py", "helper.py", "env/lib/test_c.py", "env/pyvenv.cfg"), "")
    found = find({f"my suité/{name}": text for name, text in {**files, "bug.py": HEADER}.items()}, "my suité")
    assert [target.name for target in found] == ["bug.py", "test_a.py", "deep/b_test.py"]
    assert not found[1].is_script  # as a script, an empty file would pass


def test_files_of_one_name_are_told_apart(find):
    assert [target.name for target in find({"a/x.py": "", "b/x.py": ""})] == ["a/x.py", "b/x.py"]


def test_cases_by_name_and_glob(find):
    for word in ("hqq_int4_pack", "HQQ_int4*", "hqq/*", "hqq", "cases/hqq/hqq_int4_pack.py"):
        assert "hqq_int4_pack" in [target.name for target in find({}, word)]
    assert find({"noxfile.py": ""}, "*") == corpus()
    assert [target.name for target in find({}, "*.py")] == ["noxfile.py"]


@pytest.mark.parametrize(
    ("files", "word", "said"),
    [
        ({}, "hqq-int4-pack", "Did you mean 'hqq_int4_pack'"),
        ({"repro.py": ""}, "repor.py", "Did you mean 'repro.py'"),
        ({"a.py": ""}, "a.py::test_x", "a.py -- -k test_x"),
        ({"a.ipynb": '{"cells": []}'}, "a.ipynb", "export the notebook"),
        ({"m.toml": "[[grid]]"}, "m.toml", "--matrix"),
        ({"src/a.py": ""}, "src", "holds no test_"),
        ({"a.py": "def"}, "a.py", "not valid Python.*line 1"),
        ({"a.py": "# Slow in decoding: its cache"}, "a.py", "unknown encoding: its"),
    ],
)
def test_what_is_no_target(find, files, word, said):
    with pytest.raises(UsageError, match=said):
        find(files, word)


@pytest.mark.parametrize(
    "source",
    [
        HEADER,
        "\ufeff" + HEADER.replace("\n", "\r\n"),
        HEADER.replace("# ", "#").replace("\n", "  \n"),
        '#!/usr/bin/env python\n"""Above it."""\n' + HEADER.replace("#\n", "\n"),
    ],
)
def test_a_header_as_people_save_it(find, source):
    (target,) = find({"a.py": source})
    assert target.dependencies == ("torch",)
    header = target.header
    assert (header.category, header.signatures, header.fixed_in) == ("dtype", ("same dtype",), "flash-attn")
    assert header.timeout == 1.5


def test_a_header_inside_a_string_is_not_the_files_own(find):
    assert find({"a.py": f"SAMPLE = '''\n{HEADER}'''"})[0].header is None


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("signatures", "signature", "Did you mean 'signatures'"),
        ("dependencies", "dependancies", "Did you mean 'dependencies'"),
        ("tool.gpumatrix", "tool.gpu-matrix", "Did you mean 'gpumatrix'"),
        ('"dtype"', '"dtypes"', "category: .* Did you mean 'dtype'"),
        ('"same dtype"', '" * "', "would claim every error"),
        ('"torch"', '"-e ."', "is not a requirement"),
        ('"dtype"', "dtype", "line 5"),
        ("#\n", '# [tool.uv.sources]\n# torch = { path = "fork" }\n', '"torch @ URL"'),
        ("# ///\n", "", "never closed"),
    ],
)
def test_a_slip_in_a_header(find, right, wrong, said):
    with pytest.raises(UsageError, match=f"a.py.*{said}"):
        find({"a.py": HEADER.replace(right, wrong)})
