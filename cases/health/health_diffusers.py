# /// script
# dependencies = ["torch", "diffusers>=0.22"]
#
# [tool.gpumatrix]
# kind = "health"
# category = "dtype"
# ///
"""One denoising step of a text-conditioned UNet agrees with unfused attention in fp32."""

import copy

import pytest
import torch
from diffusers import DDIMScheduler, UNet2DConditionModel
from diffusers.models.attention_processor import AttnProcessor


@torch.no_grad()
def denoise(unet, latents, text):
    scheduler = DDIMScheduler(clip_sample=False)
    scheduler.set_timesteps(4)
    latents, text = (tensor.to(unet.device, unet.dtype) for tensor in (latents, text))
    noise = unet(latents, scheduler.timesteps[2], text).sample
    return noise, scheduler.step(noise, scheduler.timesteps[2], latents).prev_sample


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"], indirect=True)
def test_denoising_step(dtype, device, assert_matches):
    torch.manual_seed(0)
    unet = UNet2DConditionModel(
        block_out_channels=(32, 32),
        layers_per_block=1,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        norm_num_groups=4,
        attention_head_dim=2,
        cross_attention_dim=16,
    ).to(dtype)
    twin = copy.deepcopy(unet).float()
    twin.set_attn_processor(AttnProcessor())
    # Strong text, or cross-attention would hardly show in the result.
    inputs = torch.randn(2, 4, 8, 8), 4 * torch.randn(2, 7, 16)
    for actual, expected in zip(denoise(unet.to(device), *inputs), denoise(twin, *inputs)):
        assert_matches(actual, expected, dtype)
