# /// script
# dependencies = ["torch>=2.1", "flash-attn>=2.1"]
#
# [tool.gpumatrix]
# kind = "health"
# category = "wrong-result"
# gpu = { min-arch = "sm80" }
# ///
"""flash-attn's kernels agree with SDPA, forward and backward."""

from functools import partial

import torch
from flash_attn import flash_attn_func, flash_attn_varlen_func


def test_causal_in_bf16(check_attention):
    check_attention(partial(flash_attn_func, causal=True), "bfloat16", is_causal=True)


def test_packed_sequences_in_fp16(check_attention, gpu):
    ends = torch.tensor([0, 50, 128, 256], dtype=torch.int32, device=gpu)  # the first row holds two sequences
    sequence = torch.bucketize(torch.arange(256, device=gpu), ends.long(), right=True).view(2, 1, 128, 1)

    def attend(q, k, v):
        packed = (x.flatten(0, 1) for x in (q, k, v))
        return flash_attn_varlen_func(*packed, ends, ends, 128, 128).reshape(q.shape)

    check_attention(attend, "float16", attn_mask=sequence == sequence.mT)
