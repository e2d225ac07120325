# /// script
# dependencies = ["torch", "flash-attn>=2.3"]
#
# [tool.gpumatrix]
# report = "https://github.com/mosaicml/composer/issues/3776"
# kind = "usage"
# category = "api"
# without-kernels = ["flash-attn"]
# signatures = [
#     { message = "too many values to unpack (expected 4", frame = "*attention.py:flash_attn_fn" },
#     { message = "too many values to unpack (expected 4", frame = "*flash_attn_monkey_patch.py:forward" },
#     { message = "too many values to unpack (expected 4", frame = "*:_upad_input" },
#     { message = "too many values to unpack (expected 4", frame = "*flash_attn_unpad_values.py:*" },
# ]
# cause = """flash-attn's `unpad_input` gained a fifth return value, and model code such as MPT's and LLaVA's unpacks \
# four."""
# workaround = "Take the first four values, `unpad_input(...)[:4]`, which works with every release."
# ///
"""Model code that takes four values from `unpad_input` breaks when flash-attn returns five."""

import pytest
import torch


@pytest.fixture
def unpadded(flash_attn, device):
    from flash_attn.bert_padding import unpad_input

    mask = torch.tensor([[1, 1, 0], [1, 1, 1]], device=device)
    return unpad_input(torch.ones(2, 3, 8, device=device), mask)


def test_four_values(unpadded):
    rows, indices, ends, longest = unpadded
    assert (len(rows), indices.tolist(), ends.tolist(), longest) == (5, [0, 1, 3, 4, 5], [0, 2, 5], 3)


@pytest.mark.workaround
def test_first_four_values(unpadded):
    test_four_values(unpadded[:4])
