"""Bytecode is compiled early and lent between releases, and no cell runs code that is not its own."""

import os
from pathlib import Path

import pytest

from gpumatrix.worker.bytecode import SOURCES, borrow, imported_by


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def compiled(user, pattern):
    return list(Path(user.env["GPUMATRIX_CACHE_DIR"]).glob(f"bytecode/{pattern}.*.pyc"))


def test_a_release_borrows_only_for_files_that_did_not_change(user, index):
    for version in ("1.0", "2.0"):
        same = "def where(): pass" + "\n" * 5000  # uv links identical files, but not tiny ones
        files = {"lender/same.py": same, "lender/changed.py": f"NUMBER = {version!r}"}
        index.add("lender", version, files=files)
    user.write(
        "check.py",
        """
        import sys, lender.changed, lender.same
        assert lender.changed.NUMBER == lender.__version__
        assert lender.same.where.__code__.co_filename.startswith(sys.prefix)
        """,
    )
    ran = user.run("check.py", "--over=lender", "--jobs=1")
    assert ran.verdicts("lender") == {"1.0": "pass", "2.0": "pass"}
    assert [path.stat().st_nlink for path in compiled(user, "lender-*/same")] == [2, 2]
    assert [path.stat().st_nlink for path in compiled(user, "lender-*/changed")] == [1, 1]


@pytest.mark.parametrize(
    ("name", "age", "is_lent"), [("a.x.pyc", 1, True), ("a.x.pyc", -1, False), ("a.x-pytest-9.pyc", 1, False)]
)
def test_bytecode_older_than_its_source_or_rewritten_by_pytest_is_not_lent(tmp_path, name, age, is_lent):
    write(tmp_path, {"site/lib/a.py": "", f"store/lib-1/{name}": "", "store/lib-2/" + SOURCES: "", "links/other": ""})
    write(tmp_path, {f"store/lib-1/{SOURCES}": str(tmp_path / "site/lib")})
    os.utime(tmp_path / "store/lib-1" / name, (0, (tmp_path / "site/lib/a.py").stat().st_mtime + age))
    (tmp_path / "links/lib").symlink_to(tmp_path / "store/lib-2")
    borrow({str(tmp_path / "site"): str(tmp_path / "links")})
    assert (tmp_path / "store/lib-2" / name).exists() == is_lent


def test_a_new_torch_is_compiled_without_being_run(user, index):
    files = {"torch/unused.py": "raise SystemExit(1)", "torch/broken.py": "def (", "torch/on_demand.py": ""}
    code = "if False:\n  import torch.unused\n  import torch.broken\ndef later():\n  import torch.on_demand"
    index.add("torch", "2.4.1", code, files=files)
    user.write("check.py", "import torch, sys; assert not {'compileall', 'torch.unused'} & set(sys.modules)")
    [cell] = user.run("check.py", "--with=torch==2.4.1").cells
    assert (cell["verdict"], cell["isolation"]) == ("pass", "fork")
    assert compiled(user, "torch-*/unused")
    assert not compiled(user, "torch-*/on_demand")


def test_imports_are_followed_as_python_would_at_import(tmp_path):
    sources = {
        "lib/__init__.py": "from . import (\n    first,\n    NAME,\n)\nif TYPE_CHECKING:\n    from . import typed\n",
        "lib/first.py": "try:\n    from .deep.second import x\nexcept ImportError:\n    import missing\n",
        "lib/deep/__init__.py": "class A:\n    def b(self):\n\n        import lib.late\nimport os",
        "lib/deep/second.py": "from .. import first\nfrom ..third import *\nimport other as o",
        "lib/third.py": "",
        "other.py": "",
    }
    write(tmp_path, {**sources, "lib/typed.py": "", "lib/late.py": ""})
    assert sorted(imported_by(["lib"], [str(tmp_path)])) == sorted(str(tmp_path / name) for name in sources)
