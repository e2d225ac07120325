# /// script
# dependencies = ["torch>=2.1"]
#
# [tool.gpumatrix]
# report = "https://github.com/hiyouga/LlamaFactory/issues/7460"
# kind = "bug"
# category = "mask-size"
# gpu = "required"
# signatures = ["p.attn_bias_ptr is not correctly aligned"]
# cause = """SDPA realigns a mask with odd strides but not one that starts at an odd address, such as a slice, and its \
# memory-efficient kernel then refuses it."""
# workaround = """Pass `mask.clone()`; `contiguous()` may copy nothing. Or call \
# `torch.backends.cuda.enable_mem_efficient_sdp(False)`."""
# ///
"""SDPA's memory-efficient kernel refuses a mask that is a sliding window over a longer one, as in Gemma 3."""

import pytest
import torch


@pytest.fixture
def check_window(gpu, sdpa, assert_near):
    def check(prepare):
        torch.manual_seed(0)
        q, k, v = torch.randn(3, 1, 64, 4, 64).to(gpu, torch.float16)
        window = torch.randn(1, 1, 64, 128).to(gpu, torch.float16)[..., 1:65]
        expected = sdpa("math", q.float(), k.float(), v.float(), attn_mask=window.float())
        assert_near(sdpa("efficient", q, k, v, attn_mask=prepare(window)), expected)

    return check


def test_window_at_an_odd_offset(check_window):
    check_window(lambda window: window)


@pytest.mark.workaround
def test_copied_window(check_window):
    check_window(torch.clone)
