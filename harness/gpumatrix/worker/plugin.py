"""The fixtures and the mark that cases use, the same under gpumatrix and under plain pytest."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator

import pytest

StandIn = Callable[[str], None]
ON_STAND_IN = pytest.StashKey[StandIn]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "workaround: shows a way round the bug, so it says nothing about a release")


@pytest.fixture
def device() -> Iterator[str]:
    """Where the test's tensors belong: "cuda" or "cpu"."""
    chosen = os.environ.get("GPUMATRIX_DEVICE") or ("cuda" if _gpu_is_usable() else "cpu")
    yield chosen
    if chosen == "cuda" and "torch" in sys.modules:
        sys.modules["torch"].cuda.synchronize()  # CUDA errors arrive late


@pytest.fixture
def gpu(device: str) -> str:
    """Like `device`, for a test that means nothing on a CPU."""
    if device != "cuda":
        pytest.skip("needs a GPU")
    return device


@pytest.fixture
def stand_in(request: pytest.FixtureRequest) -> StandIn:
    """Declares that something replaces a GPU kernel in this test; every table then shows it."""

    def declare(description: str) -> None:
        request.node.user_properties.append(("stand_in", description))
        if ON_STAND_IN in request.config.stash:
            request.config.stash[ON_STAND_IN](description)

    return declare


def _gpu_is_usable() -> bool:
    try:
        import torch
    except ImportError:
        return False
    return bool(torch.cuda.is_available())
