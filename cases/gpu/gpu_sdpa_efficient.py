# /// script
# dependencies = ["torch>=2.1"]
#
# [tool.gpumatrix]
# kind = "health"
# category = "wrong-result"
# gpu = "required"
# ///
"""SDPA's memory-efficient backend agrees with its math backend, forward and backward."""

from functools import partial

import torch


def test_causal_in_fp32(sdpa, check_attention):
    check_attention(partial(sdpa, "efficient", is_causal=True), "float32", is_causal=True)


def test_padding_mask_in_fp16(sdpa, check_attention, gpu):
    mask = torch.ones(2, 1, 128, 128, dtype=torch.bool, device=gpu)
    mask[0, ..., 50:] = False
    check_attention(partial(sdpa, "efficient", attn_mask=mask), "float16", attn_mask=mask)
