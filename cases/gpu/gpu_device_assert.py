# /// script
# dependencies = ["torch>=2.1"]
#
# [tool.gpumatrix]
# kind = "health"
# category = "other"
# gpu = "required"
# ///
"""A device-side assert ruins CUDA for the rest of its process, and the next cell must not notice."""

import os

import pytest
import torch


# It takes no `gpu` fixture, whose closing synchronisation would meet the error again.
def test_assert_is_raised_and_sticks():
    if os.environ.get("GPUMATRIX_DEVICE") != "cuda" or not torch.cuda.is_available():
        pytest.skip("needs a GPU and a process of its own, which plain pytest does not give")
    table, beyond = torch.ones(4, 8, device="cuda"), torch.tensor([4], device="cuda")
    with pytest.raises(RuntimeError, match="device-side assert"):
        torch.nn.functional.embedding(beyond, table)
        torch.cuda.synchronize()
    with pytest.raises(RuntimeError, match="device-side assert"):
        torch.cuda.synchronize()


def test_next_cell_is_healthy(gpu):
    assert torch.arange(5, device=gpu).sum().item() == 10
