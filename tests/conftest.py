import os
import re
import signal
import sys
from pathlib import Path

import pytest

from gpumatrix.envs import pythons
from support.index import Index
from support.user import User
from support.wheels import repacked

# Now, since the answer is kept, and some tests hide the other Pythons from this process.
OLDER = next((one for one in pythons.installed() if one.minor in ("3.11", "3.12")), None)


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would every run that a test tries to interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def tools_index():
    """Serves pytest to every test, so that uv unpacks it and Python compiles it once."""
    served = Index()
    for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        version, files, requires = repacked(name)
        served.add(name, version, files=files, requires=requires, date="2026-01-01")
    yield served
    served.close()


@pytest.fixture(scope="session")
def shared_caches(tmp_path_factory):
    return {name: tmp_path_factory.mktemp(name) for name in ("uv", "bytecode")}


@pytest.fixture
def index():
    served = Index()
    yield served
    served.close()


@pytest.fixture
def user(tmp_path, index, tools_index, shared_caches):
    """Reaches nothing but `index`, and sees no GPU and no Python but this one."""
    for name in ("project", "cache"):
        (tmp_path / name).mkdir()
    (tmp_path / "cache/bytecode").symlink_to(shared_caches["bytecode"])
    inherited = {name: value for name, value in os.environ.items() if not re.match("UV_|GPUMATRIX_|PYTEST_", name)}
    own = {
        "GPUMATRIX_CACHE_DIR": str(tmp_path / "cache"),
        "GPUMATRIX_TORCH_INDEX": f"{index.root}whl",
        "GPUMATRIX_FLASH_ATTN_WHEELS": f"{index.root}releases/download",
        "UV_CACHE_DIR": str(shared_caches["uv"]),
        "UV_DEFAULT_INDEX": index.url,
        "UV_INDEX": tools_index.url,
        "UV_NO_CONFIG": "1",
        "UV_HTTP_RETRIES": "0",
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_PYTHON_SEARCH_PATH": str(tmp_path / "pythons"),
        "UV_PYTHON_INSTALL_DIR": str(tmp_path / "pythons"),
        "CUDA_VISIBLE_DEVICES": "",
        "COLUMNS": "80",
        "no_proxy": "127.0.0.1",
    }
    return User(tmp_path / "project", inherited | own)


@pytest.fixture
def older_python(user):
    """Shows `user` a Python that the releases of 2024 have wheels for."""
    if OLDER is None:
        pytest.skip("needs Python 3.11 or 3.12")
    folder = Path(user.env["UV_PYTHON_SEARCH_PATH"])
    folder.mkdir()
    (folder / "python3").symlink_to(OLDER.path)
    return OLDER if sys.version_info >= (3, 13) else pythons.OWN


@pytest.fixture(scope="session")
def real_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("real-cache")


@pytest.fixture
def online_user(tmp_path, real_cache):
    """For tests marked `real`: has this machine's own index and uv cache."""
    own = {"GPUMATRIX_CACHE_DIR": str(real_cache), "CUDA_VISIBLE_DEVICES": "", "UV_PYTHON_DOWNLOADS": "never"}
    return User(tmp_path, {**os.environ, **own})
