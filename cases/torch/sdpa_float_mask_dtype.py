# /// script
# dependencies = ["torch"]
#
# [tool.gpumatrix]
# report = "https://github.com/pytorch/pytorch/issues/99012"
# kind = "bug"
# category = "dtype"
# signatures = [
#     "to match query dtype, but got attn_mask.dtype: float and query.dtype: *Float16",
#     "to match query dtype, but got attn_mask.dtype: float and query.dtype: *Half",
#     "invalid dtype for bias - should match query's dtype",
# ]
# cause = """\
# scaled_dot_product_attention refuses an fp32 mask beside half-precision queries. Autocast on the CPU leads there \
# by casting the queries and not the mask."""
# fixed-in = "torch"
# workaround = """\
# Cast the mask to the dtype of the queries, or use a boolean mask. A GPU's fused kernels may need this on any \
# release."""
# ///
"""An fp32 attention mask is refused beside bf16 queries."""

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention


def check_causal_attention(device, mask_dtype):
    query, key, value = torch.randn(3, 1, 2, 8, 16, device=device).bfloat16()
    mask = torch.full((8, 8), -torch.inf, device=device).triu(1).to(mask_dtype)
    out = scaled_dot_product_attention(query, key, value, attn_mask=mask)
    torch.testing.assert_close(out[:, :, 0], value[:, :, 0])  # the first token sees only itself


def test_autocast(device):
    attention = torch.nn.MultiheadAttention(32, 2).to(device)
    x, mask = torch.randn(8, 1, 32, device=device), torch.zeros(8, 8, device=device)
    with torch.autocast(device, torch.bfloat16):
        assert attention(x, x, x, attn_mask=mask, need_weights=False)[0].isfinite().all()


def test_direct_call(device):
    check_causal_attention(device, torch.float32)


@pytest.mark.workaround
def test_mask_in_the_dtype_of_the_queries(device):
    check_causal_attention(device, torch.bfloat16)
