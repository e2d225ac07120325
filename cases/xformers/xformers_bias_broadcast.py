# /// script
# dependencies = ["torch", "xformers>=0.0.22,<0.0.36"]
#
# [tool.gpumatrix]
# report = "https://github.com/facebookresearch/audiocraft/issues/390"
# kind = "usage"
# category = "mask-size"
# signatures = ["Invalid shape for attention bias"]
# cause = "xformers does not broadcast a mask: its shape must be exactly (batch, heads, queries, keys)."
# workaround = "Pass `mask.expand(batch, heads, queries, keys)`, which copies nothing."
# ///
"""One mask for all samples and heads, which SDPA broadcasts, is refused by xformers."""

import pytest
import torch
from xformers.ops import memory_efficient_attention


def check_shared_mask(device, shape):
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 2, 16, 4, 32, device=device)
    mask = torch.full((16, 16), -torch.inf, device=device).triu(1)
    expected = torch.nn.functional.scaled_dot_product_attention(*(x.transpose(1, 2) for x in (q, k, v)), mask)
    actual = memory_efficient_attention(q.half(), k.half(), v.half(), mask.half().expand(shape))
    torch.testing.assert_close(actual.float(), expected.transpose(1, 2), atol=0.01, rtol=0.01)


def test_mask_of_two_dimensions(xformers_kernel, device):
    check_shared_mask(device, (16, 16))


@pytest.mark.workaround
def test_expanded_mask(xformers_kernel, device):
    check_shared_mask(device, (2, 4, 16, 16))
