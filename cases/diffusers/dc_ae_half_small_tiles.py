# /// script
# dependencies = ["torch", "diffusers>=0.32"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/diffusers/issues/10891"
# kind = "bug"
# category = "dtype"
# signatures = [
#     { message = "expected scalar type * but found", frame = "attention_processor.py:apply_quadratic_attention" },
#     { message = "to have the same dtype", frame = "attention_processor.py:apply_quadratic_attention" },
# ]
# cause = """\
# On small inputs, such as the edge tiles of a tiled decode, the attention of Sana's autoencoder casts its scores \
# to fp32 and multiplies them with half-precision values."""
# fixed-in = "diffusers"
# workaround = "Keep the autoencoder in fp32."
# ///
"""Sana's autoencoder cannot decode small latents in half precision."""

import pytest
import torch
from diffusers import AutoencoderDC


def decode(device, dtype):
    autoencoder = AutoencoderDC(
        latent_channels=4,
        attention_head_dim=16,
        encoder_block_types="ResBlock",
        decoder_block_types=("ResBlock", "EfficientViTBlock"),
        encoder_block_out_channels=(16, 16),
        decoder_block_out_channels=(16, 16),
        encoder_layers_per_block=(1, 1),
        decoder_layers_per_block=(1, 1),
        encoder_qkv_multiscales=((), ()),
        decoder_qkv_multiscales=((), (3,)),
    ).to(device, dtype)
    # With no more positions than a head has channels, attention takes its quadratic form.
    return autoencoder.decode(torch.randn(1, 4, 3, 3).to(device, dtype)).sample


def test_bf16(device):
    assert decode(device, torch.bfloat16).shape == (1, 3, 6, 6)


@pytest.mark.workaround
def test_fp32(device):
    assert decode(device, torch.float32).shape == (1, 3, 6, 6)
