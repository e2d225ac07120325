"""Tiny diffusers models that several cases share."""

import pytest


@pytest.fixture
def hunyuan_video(device):
    """Runs a seeded HunyuanVideo transformer on a batch of prompts with the given lengths, padded to six tokens."""
    import torch
    from diffusers import HunyuanVideoTransformer3DModel

    @torch.no_grad()
    def predict(*lengths):
        torch.manual_seed(0)
        model = HunyuanVideoTransformer3DModel(
            in_channels=4,
            out_channels=4,
            num_attention_heads=3,
            attention_head_dim=16,
            num_layers=1,
            num_single_layers=1,
            num_refiner_layers=1,
            text_embed_dim=8,
            pooled_projection_dim=8,
            rope_axes_dim=(4, 6, 6),
        ).to(device)
        batch = len(lengths)
        inputs = {
            "hidden_states": torch.randn(batch, 4, 1, 4, 4),
            "timestep": torch.ones(batch),
            "encoder_hidden_states": torch.randn(batch, 6, 8),
            "encoder_attention_mask": (torch.arange(6) < torch.tensor(lengths)[:, None]).float(),
            "pooled_projections": torch.randn(batch, 8),
            "guidance": torch.ones(batch),
        }
        return model(**{name: tensor.to(device) for name, tensor in inputs.items()}).sample

    return predict
