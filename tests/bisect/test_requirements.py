"""Requirements files as people write them."""

import pytest

from gpumatrix.model.errors import UsageError
from gpumatrix.plan.requirements import read_requirements

WRITTEN = """\
# made by pip-compile \\
--require-hashes
--index-url=http://127.0.0.1:9/simple
--extra-index-url https://download.pytorch.org/whl/cu118

-r "more/base file.txt"
Torch == 2.4.1 \\
    --hash=sha256:aa \\
    --hash=sha256:bb
    # via something
numpy<2 ; python_version < "3.12"  # old torch
hqq>=0.1,\\
<0.3
-e .[dev]
-e git+https://example.invalid/peft.git@${REF}#egg=peft&subdirectory=src
"""


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("UV_DEFAULT_INDEX", "http://127.0.0.1:9/simple/")
    monkeypatch.setenv("REF", "main")


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_all_that_a_real_file_holds(tmp_path, encoding, newline):
    (tmp_path / "requirements.txt").write_text(WRITTEN, encoding, newline=newline)
    (tmp_path / "more").mkdir()
    (tmp_path / "more/base file.txt").write_text("-r../requirements.txt\neinops")
    (tmp_path / "pyproject.toml").touch()
    assert read_requirements([tmp_path / "requirements.txt"]) == [
        "cuda==cu118",
        "einops",
        "Torch == 2.4.1",
        'numpy<2 ; python_version < "3.12"',
        "hqq>=0.1,<0.3",
        ".[dev]",
        "peft @ git+https://example.invalid/peft.git@main#subdirectory=src",
    ]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("torch 2.4.1", "is not a requirement"),
        ("numpy=1.26.4=py311_0", "conda's format"),
        ("-r missing.txt", "missing.txt: No such file"),
        ("requirements.txt", "is no package"),
        ("-r", "needs a value"),
        ("-e ./gone", "no such file or folder"),
        ("idna @ file:///conda/build/work", "pip list --format=freeze"),
        ("-c limits.txt", "--constraint is not supported"),
        ("--pre", "name the pre-release"),
        ("--no-binary :all:", "--no-binary is not supported"),
        ("lib --config-settings a=b", "--config-settings is not supported"),
        ("--extra-index-url https://me:secret@example.invalid/simple", "set UV_INDEX"),
        ("lib @ https://${UNSET_NAME}@example.invalid/lib.zip", "UNSET_NAME is not set"),
    ],
)
def test_an_error_names_file_line_and_cause(tmp_path, line, said):
    (tmp_path / "requirements.txt").write_text(f"one>=1,\\\n  <2\n\n{line}\n")
    with pytest.raises(UsageError, match=r"requirements\.txt, line 4: ") as error:
        read_requirements([tmp_path / "requirements.txt"])
    assert said in str(error.value) and "secret" not in str(error.value)
