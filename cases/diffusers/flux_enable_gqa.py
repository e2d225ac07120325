# /// script
# dependencies = ["torch", "diffusers>=0.31"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/diffusers/issues/11959"
# kind = "mismatch"
# category = "api"
# signatures = ["scaled_dot_product_attention() got an unexpected keyword argument 'enable_gqa'"]
# cause = """\
# The attention dispatcher of diffusers, which Flux, Wan and Qwen-Image use, always passes enable_gqa. This torch \
# does not know the argument."""
# fixed-in = "torch"
# ///
"""Flux passes scaled_dot_product_attention an argument that an older torch lacks."""

import torch
from diffusers import FluxTransformer2DModel


def test_forward(device):
    model = FluxTransformer2DModel(
        in_channels=4,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=16,
        num_attention_heads=2,
        joint_attention_dim=8,
        pooled_projection_dim=8,
        axes_dims_rope=(4, 6, 6),
    ).to(device)
    with torch.device(device):
        out = model(
            hidden_states=torch.randn(1, 16, 4),
            encoder_hidden_states=torch.randn(1, 5, 8),
            pooled_projections=torch.randn(1, 8),
            timestep=torch.ones(1),
            img_ids=torch.zeros(16, 3),
            txt_ids=torch.zeros(5, 3),
        )
    assert out.sample.isfinite().all()
