# /// script
# dependencies = ["torch", "xformers>=0.0.22,<0.0.36"]
#
# [tool.gpumatrix]
# report = "https://github.com/facebookresearch/xformers/issues/1046"
# kind = "usage"
# category = "dtype"
# signatures = [
#     "Query/Key/Value should * query.dtype: torch.float32 key.dtype : torch.float32 value.dtype: torch.*float16",
# ]
# cause = """Unlike SDPA, xformers' attention does not cast its inputs under autocast, so queries and keys that a norm \
# or a rotary embedding left in fp32 meet half-precision values."""
# workaround = "Cast the queries and keys to the dtype of the values just before the call."
# ///
"""Under autocast, fp32 rotary tables promote queries and keys but not values, and xformers refuses the mix."""

import pytest
import torch
from xformers.ops import memory_efficient_attention


@torch.no_grad()
def check_under_autocast(device, prepare):
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 2, 16, 4, 32, device=device).half()
    cos = torch.rand(16, 1, 32, device=device)
    q, k = q * cos, k * cos
    expected = torch.nn.functional.scaled_dot_product_attention(*(x.float().transpose(1, 2) for x in (q, k, v)))
    with torch.autocast(device):
        actual = memory_efficient_attention(prepare(q), prepare(k), v)
    torch.testing.assert_close(actual.float(), expected.transpose(1, 2), atol=0.02, rtol=0.02)


def test_promoted_queries_and_keys(xformers_kernel, device):
    check_under_autocast(device, lambda x: x)


@pytest.mark.workaround
def test_cast_to_the_values_dtype(xformers_kernel, device):
    check_under_autocast(device, torch.Tensor.half)
