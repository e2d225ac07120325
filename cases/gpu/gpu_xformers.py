# /// script
# dependencies = ["torch>=2.1", "xformers>=0.0.22"]
#
# [tool.gpumatrix]
# kind = "health"
# category = "wrong-result"
# gpu = "required"
# ///
"""The kernels that xformers picks for this GPU agree with SDPA, forward and backward."""

from functools import partial

import torch
import xformers.ops as xops


def test_causal(check_attention):
    attend = partial(xops.memory_efficient_attention, attn_bias=xops.LowerTriangularMask())
    check_attention(attend, "float16", is_causal=True)


def test_tensor_bias(check_attention, gpu):
    bias = torch.randn(2, 4, 128, 128, generator=torch.Generator().manual_seed(1)).to(gpu, torch.float16)
    check_attention(partial(xops.memory_efficient_attention, attn_bias=bias), "float16", attn_mask=bias.float())
