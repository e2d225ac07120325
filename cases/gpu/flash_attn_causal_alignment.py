# /// script
# dependencies = ["torch>=2.1", "flash-attn>=2"]
#
# [tool.gpumatrix]
# report = "https://github.com/Dao-AILab/flash-attention/issues/951"
# kind = "usage"
# category = "wrong-result"
# gpu = { min-arch = "sm80" }
# signatures = ["flash-attn's causal mask does not start at the first key"]
# cause = """flash-attn aligns its causal mask with the last key, on purpose, while SDPA and flash-attn's first \
# releases align it with the first."""
# workaround = """To get SDPA's result, cut the keys and values to the length of the queries; no query would see the \
# rest."""
# ///
"""With fewer queries than keys, flash-attn's `causal` is not SDPA's `is_causal`."""

import pytest
import torch
from flash_attn import flash_attn_func


@pytest.fixture
def check_with_keys(gpu, sdpa, assert_near):
    def check(kept):
        torch.manual_seed(0)
        q = torch.randn(2, 16, 4, 64).to(gpu, torch.float16)
        k, v = torch.randn(2, 2, 48, 4, 64).to(gpu, torch.float16)
        expected = sdpa("math", q.float(), k.float(), v.float(), is_causal=True)
        actual = flash_attn_func(q, k[:, :kept], v[:, :kept], causal=True)
        assert_near(actual, expected, "flash-attn's causal mask does not start at the first key")

    return check


def test_more_keys_than_queries(check_with_keys):
    check_with_keys(48)


@pytest.mark.workaround
def test_as_many_keys_as_queries(check_with_keys):
    check_with_keys(16)
