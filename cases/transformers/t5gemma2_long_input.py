# /// script
# dependencies = ["torch", "transformers>=5.0"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/issues/45521"
# kind = "bug"
# category = "mask-size"
# signatures = [
#     { message = "The size of tensor a (*) must match", frame = "t5gemma2/modeling_t5gemma2.py:forward" },
#     { message = "The expanded size of the tensor (*) must match", frame = "t5gemma2/modeling_t5gemma2.py:forward" },
# ]
# cause = """\
# The cross-attention cache is given a sliding window of 4096 tokens and drops encoder states that the mask still \
# covers."""
# workaround = "Pass `use_cache=False` to `generate`, or keep the input below 4096 tokens."
# fixed-in = "transformers"
# ///
"""T5Gemma 2 cannot generate from an input that is longer than its default sliding window."""

import pytest
import torch
from transformers import T5Gemma2Config, T5Gemma2ForConditionalGeneration


@pytest.fixture
def model(device):
    small = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1, "num_hidden_layers": 1}
    text = {**small, "vocab_size": 256, "num_key_value_heads": 1, "head_dim": 16, "layer_types": ["full_attention"]}
    encoder = {"text_config": text, "vision_config": small, "boi_token_index": 200, "eoi_token_index": 201}
    torch.manual_seed(0)
    config = T5Gemma2Config(encoder=encoder, decoder=dict(text), image_token_index=202, attn_implementation="eager")
    return T5Gemma2ForConditionalGeneration(config).to(device).eval()


def test_generate(model, tokens):
    # The faulty window is the class's default, so a smaller one in the config would not shorten this input.
    assert model.generate(tokens(4100), min_new_tokens=3, max_new_tokens=3).shape == (1, 4)


@pytest.mark.workaround
def test_without_a_cache(model, tokens):
    assert model.generate(tokens(4100), min_new_tokens=3, max_new_tokens=3, use_cache=False).shape == (1, 4)
