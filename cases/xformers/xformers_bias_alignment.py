# /// script
# dependencies = ["torch", "xformers>=0.0.22,<0.0.36", "diffusers>=0.22"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/diffusers/issues/9637"
# kind = "bug"
# category = "mask-size"
# signatures = ["attn_bias.stride(-2) % 8 != 0", "attn_bias.stride(-2) % 4 != 0"]
# cause = """xformers needs each row of a mask to start on a 16-byte boundary, and diffusers hands it the mask \
# unpadded, so most key lengths are refused."""
# workaround = """Pad the keys and the mask to a multiple of 8, or keep diffusers' default attention. In your own \
# calls, slice the mask out of a wider tensor."""
# ///
"""diffusers' xformers processor cannot take a mask for a prompt of 77 tokens."""

import pytest
import torch
from diffusers.models.attention_processor import Attention, XFormersAttnProcessor


@torch.no_grad()
def check_masked_prompt(length, device):
    torch.manual_seed(0)
    layer = Attention(query_dim=64, heads=2, dim_head=32).to(device)
    image, prompt = torch.randn(2, 16, 64, device=device), torch.randn(2, length, 64, device=device)
    mask = torch.zeros(2, 1, length, device=device)
    mask[..., 20:] = -10000
    expected = layer(image, prompt, mask)

    layer.set_processor(XFormersAttnProcessor())
    torch.testing.assert_close(layer(image, prompt, mask), expected, atol=0.01, rtol=0.01)


def test_prompt_of_77_tokens(xformers_kernel, device):
    check_masked_prompt(77, device)


@pytest.mark.workaround
def test_prompt_padded_to_80_tokens(xformers_kernel, device):
    check_masked_prompt(80, device)
