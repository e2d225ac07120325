# /// script
# dependencies = ["torch>=2.1"]
#
# [tool.gpumatrix]
# report = "https://github.com/pytorch/pytorch/issues/146704"
# kind = "bug"
# category = "other"
# gpu = "required"
# signatures = [{ message = "CUDA error: invalid configuration argument", frame = "*attention*" }]
# cause = """The memory-efficient attention kernel spreads the batch over a dimension of the CUDA grid that holds at \
# most 65,535 blocks."""
# fixed-in = "torch"
# workaround = "Split the batch into parts of at most 65,535 samples."
# ///
"""SDPA cannot launch its memory-efficient kernel for a batch of 65,536, as in attention over time in video models."""

import pytest
import torch


@pytest.fixture
def check_in_chunks_of(gpu, sdpa, assert_near):
    def check_attention(size):
        torch.manual_seed(0)
        x = torch.randn(2**16, 4, 1, 8).to(gpu)
        actual = torch.cat([sdpa("efficient", part, part, part) for part in x.split(size)])
        tail = x[-64:]
        assert_near(actual[-64:], sdpa("math", tail, tail, tail))

    return check_attention


def test_whole_batch(check_in_chunks_of):
    check_in_chunks_of(2**16)


@pytest.mark.workaround
def test_split_batch(check_in_chunks_of):
    check_in_chunks_of(2**15)
