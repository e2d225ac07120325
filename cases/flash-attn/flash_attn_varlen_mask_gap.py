# /// script
# dependencies = ["torch>=2.5", "diffusers>=0.35", "flash-attn>=2.7"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/diffusers/issues/14139"
# kind = "bug"
# category = "wrong-result"
# without-kernels = ["flash-attn"]
# signatures = ["flash_varlen attended to the wrong keys"]
# cause = """diffusers counts the keys that a mask keeps and takes that many from the start, so with left padding or a \
# gap it silently keeps padding and drops real tokens."""
# workaround = "Use the `native` attention backend for padded batches, or put all padding at the end of the sequence."
# ///
"""diffusers' `flash_varlen` backend attends to padding when real tokens follow it, as in Qwen-Image."""

import pytest
import torch


def check_padding_at(positions, device):
    from diffusers.models.attention_dispatch import dispatch_attention_fn

    torch.manual_seed(0)
    q, k, v = torch.randn(3, 2, 16, 4, 32, device=device).half()
    mask = torch.ones(2, 1, 1, 16, dtype=torch.bool, device=device)
    mask[0, ..., positions] = False
    expected = dispatch_attention_fn(q.float(), k.float(), v.float(), mask, backend="native")
    error = (dispatch_attention_fn(q, k, v, mask, backend="flash_varlen") - expected).abs().max()
    assert error < 0.02, "flash_varlen attended to the wrong keys"


def test_padding_between_text_and_image(attention_kernels, device):
    check_padding_at(slice(2, 8), device)


@pytest.mark.workaround
def test_padding_at_the_end(attention_kernels, device):
    check_padding_at(slice(10, None), device)
