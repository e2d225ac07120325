"""Three small diffusers tests: little work for each environment to spread its start-up over."""

import torch
from diffusers import AutoencoderKL, DDIMScheduler, UNet2DModel


def tiny_unet():
    torch.manual_seed(0)
    return UNet2DModel(
        block_out_channels=(16, 32),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
        norm_num_groups=4,
    )


@torch.no_grad()
def test_sampling_stays_finite():
    unet, scheduler, sample = tiny_unet(), DDIMScheduler(), torch.randn(1, 3, 16, 16)
    scheduler.set_timesteps(4)
    for step in scheduler.timesteps:
        sample = scheduler.step(unet(sample, step).sample, step, sample).prev_sample
    assert sample.isfinite().all()


def test_every_weight_gets_a_gradient():
    unet = tiny_unet()
    unet(torch.randn(2, 3, 16, 16), 10).sample.square().mean().backward()
    assert all(weight.grad is not None for weight in unet.parameters())


@torch.no_grad()
def test_autoencoder_keeps_the_shape():
    images = torch.randn(2, 3, 16, 16)
    assert AutoencoderKL(block_out_channels=(16,), norm_num_groups=4)(images).sample.shape == images.shape
