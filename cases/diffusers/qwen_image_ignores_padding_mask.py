# /// script
# dependencies = ["torch>=2.5", "diffusers>=0.35"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/diffusers/issues/12294"
# kind = "bug"
# category = "wrong-result"
# signatures = ["masked padding changes the prediction of Qwen-Image"]
# cause = """\
# Qwen-Image accepts encoder_hidden_states_mask and never applies it, so in a batch of prompts of different \
# lengths the image attends to padding."""
# fixed-in = "diffusers"
# workaround = "Do not batch prompts of different lengths."
# ///
"""Qwen-Image attends to text tokens that its mask hides."""

import inspect

import torch
from diffusers import QwenImageTransformer2DModel


@torch.no_grad()
def test_padding_has_no_effect(device):
    torch.manual_seed(0)
    model = QwenImageTransformer2DModel(
        in_channels=16,
        out_channels=4,
        num_layers=1,
        attention_head_dim=16,
        num_attention_heads=2,
        joint_attention_dim=8,
        axes_dims_rope=(4, 6, 6),
    ).to(device)
    with torch.device(device):
        inputs = {"hidden_states": torch.randn(2, 4, 16), "timestep": torch.ones(2), "img_shapes": [(1, 2, 2)] * 2}
        text, mask = torch.randn(2, 12, 8), (torch.arange(12) < torch.tensor([[2], [12]])).long()
    if "txt_seq_lens" in inspect.signature(model.forward).parameters:
        inputs["txt_seq_lens"] = [2, 12]

    one, other = (
        model(encoder_hidden_states=states, encoder_hidden_states_mask=mask, **inputs).sample
        for states in (text, text * mask[..., None])
    )
    assert torch.allclose(one, other, atol=1e-4), "masked padding changes the prediction of Qwen-Image"
