"""Helpers that cases share. Libraries are imported inside fixtures, since each case installs only its own."""

import pytest


def pytest_configure(config):
    if not config.pluginmanager.has_plugin("gpumatrix"):  # plain pytest
        config.pluginmanager.import_plugin("gpumatrix.worker.plugin")


@pytest.fixture
def tiny_lm(device):
    """Builds a seeded two-layer causal language model; keywords override its config."""
    import torch
    import transformers

    def build(model_type="llama", *, dtype=torch.float32, attention=None, **config):
        small = {
            "vocab_size": 128,
            "hidden_size": 64,
            "intermediate_size": 128,
            "num_hidden_layers": 2,
            "num_attention_heads": 4,
            "num_key_value_heads": 4,
            "max_position_embeddings": 128,
            "pad_token_id": 0,
            "eos_token_id": None,  # a random model must not stop generating early
        }
        options = {"attn_implementation": attention} if attention else {}
        torch.manual_seed(0)
        settings = transformers.AutoConfig.for_model(model_type, **{**small, **config})
        return transformers.AutoModelForCausalLM.from_config(settings, torch_dtype=dtype, **options).to(device).eval()

    return build


@pytest.fixture
def tokens(device):
    """Makes a seeded batch of token ids for `tiny_lm`."""
    import torch

    def make(length, batch=1):
        return torch.randint(3, 128, (batch, length), generator=torch.Generator().manual_seed(1)).to(device)

    return make
