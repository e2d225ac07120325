# /// script
# dependencies = ["torch>=2.5", "diffusers>=0.35", "xformers>=0.0.29,<0.0.36"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/diffusers/issues/12284"
# kind = "bug"
# category = "api"
# gpu = "required"
# signatures = ["module 'xformers' has no attribute 'memory_efficient_attention'"]
# cause = """diffusers tries xformers out before it switches to it, and looks for the function in `xformers` instead \
# of `xformers.ops`."""
# fixed-in = "diffusers"
# workaround = "Call `set_attention_backend('xformers')` on the model instead."
# ///
"""`enable_xformers_memory_efficient_attention()` fails on the attention layers of Flux."""

import pytest
import torch
from diffusers.models.transformers.transformer_flux import FluxAttention


@pytest.fixture
def check_switch(gpu, assert_near):
    @torch.no_grad()
    def check(switch):
        torch.manual_seed(0)
        layer = FluxAttention(query_dim=128, heads=2, dim_head=64).to(gpu, torch.float16)
        x = torch.randn(2, 16, 128).to(gpu, torch.float16)
        expected = layer(x)
        switch(layer)
        assert_near(layer(x), expected)

    return check


def test_enable_xformers(check_switch):
    check_switch(lambda layer: layer.set_use_memory_efficient_attention_xformers(True))


@pytest.mark.workaround
def test_set_attention_backend(check_switch):
    check_switch(lambda layer: layer.set_attention_backend("xformers"))
