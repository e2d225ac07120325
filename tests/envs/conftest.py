import os
from urllib.parse import quote

import pytest

from support.wheels import wheel


class Stack:
    """Tiny torches, on a package index and on a server laid out as PyTorch's index and the release page are."""

    def __init__(self, index):
        self.index = index

    @staticmethod
    def torch_files(version, cuda, sees_gpu=True):
        return {
            "torch/version.py": f"cuda = {cuda!r}\n",
            "torch/__init__.py": f"""
                from types import SimpleNamespace
                from torch import version
                __version__ = {version!r}
                cuda = SimpleNamespace(is_available=lambda: {sees_gpu}, synchronize=lambda: None)
                _C = SimpleNamespace(_GLIBCXX_USE_CXX11_ABI=True)
                """,
        }

    def torch(self, version, cuda="12.1", date="2024-09-04", **metadata):
        self.index.add("torch", version, files=self.torch_files(version, cuda), date=date, **metadata)

    def on_torch_index(self, folder, name, version, files=None, **metadata):
        filename, content = wheel(name, version, files or {f"{name}/__init__.py": ""}, **metadata)
        self.index.files[f"whl/{folder}/{filename}"] = content
        page = f"whl/{folder}/{name}/"
        link = f'<a href="../{quote(filename)}">{filename}</a><br>'.encode()
        self.index.files[page] = self.index.files.get(page, b"") + link

    def torch_build(self, version, cuda, folder=None, **metadata):
        tag = "cpu" if cuda is None else "cu" + cuda.replace(".", "")
        local = f"{version}+{tag}"
        self.on_torch_index(folder or tag, "torch", local, self.torch_files(local, cuda), **metadata)


@pytest.fixture
def stack(index):
    return Stack(index)


@pytest.fixture
def plan(user):
    """The rows of `gpumatrix plan` for an empty script."""
    user.write("empty.py", "")
    return lambda *arguments, target="empty.py": user("plan", "--json", target, *arguments).cells


@pytest.fixture
def in_process(user, monkeypatch):
    """This process gets `user`'s environment."""
    for name in set(os.environ) - set(user.env):
        monkeypatch.delenv(name)
    for name, value in user.env.items():
        monkeypatch.setenv(name, value)
