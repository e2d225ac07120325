# /// script
# dependencies = ["torch", "diffusers>=0.22"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/diffusers/issues/11063"
# kind = "usage"
# category = "mask-size"
# signatures = [
#     { message = "expanded size of the tensor (*) must match * dimension 3", frame = "/transformer_2d.py:forward" },
#     { message = "The size of tensor a (*) must match * dimension 3", frame = "/transformer_2d.py:forward" },
# ]
# cause = """\
# A UNet's attention_mask is for the image tokens. Given a prompt's mask, diffusers pads it by the number of image \
# tokens rather than up to it, and the sizes disagree."""
# workaround = "Pass the prompt's mask as encoder_attention_mask."
# ///
"""A prompt's mask, given to a UNet as attention_mask, is padded to the wrong length."""

import pytest
import torch
from diffusers import UNet2DConditionModel


def predict(device, mask_argument):
    unet = UNet2DConditionModel(
        block_out_channels=(32,),
        layers_per_block=1,
        down_block_types=("CrossAttnDownBlock2D",),
        up_block_types=("CrossAttnUpBlock2D",),
        attention_head_dim=2,
        cross_attention_dim=8,
    ).to(device)
    latents, text = torch.randn(1, 4, 4, 4, device=device), torch.randn(1, 5, 8, device=device)
    return unet(latents, 1, text, **{mask_argument: torch.tensor([[1, 1, 1, 0, 0]], device=device)}).sample


def test_attention_mask(device):
    assert predict(device, "attention_mask").isfinite().all()


@pytest.mark.workaround
def test_encoder_attention_mask(device):
    assert predict(device, "encoder_attention_mask").isfinite().all()
