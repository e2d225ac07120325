# /// script
# dependencies = ["torch", "transformers>=4.45"]
#
# [tool.gpumatrix]
# report = "https://github.com/StarsfieldAI/R1-V/issues/144"
# kind = "bug"
# category = "mask-size"
# signatures = [
#     { message = "The expanded size of the tensor * dimension 3", frame = "modeling_qwen2*_vl.py:forward" },
#     { message = "The size of tensor a * dimension 3", frame = "modeling_qwen2*_vl.py:forward" },
#     "use_cache=None changes what Qwen2-VL generates",
# ]
# cause = """\
# A fine-tuned checkpoint can hold `use_cache: null`. `generate` then feeds the whole sequence at each step but \
# still fills a cache, so the keys outgrow the mask or the output is silently wrong."""
# workaround = "Pass `use_cache=True` to `generate`."
# fixed-in = "transformers"
# ///
"""Qwen2-VL cannot generate from a checkpoint whose generation config holds `use_cache: null`."""

import pytest
import torch
from transformers import Qwen2VLConfig, Qwen2VLForConditionalGeneration


@pytest.fixture
def model(device):
    torch.manual_seed(0)
    config = Qwen2VLConfig(
        vocab_size=128,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=4,
        attn_implementation="sdpa",
        image_token_id=0,
        video_token_id=1,
        vision_start_token_id=2,
        rope_scaling={"type": "mrope", "mrope_section": [2, 3, 3]},
        vision_config={"depth": 1, "embed_dim": 32, "hidden_size": 64, "num_heads": 2},
    )
    model = Qwen2VLForConditionalGeneration(config).to(device).eval()
    model.generation_config.use_cache = None
    return model


def check_generation(model, ids, **options):
    mask = torch.ones_like(ids)
    common = {"attention_mask": mask, "max_new_tokens": 4, "output_scores": True, "return_dict_in_generate": True}
    scores = model.generate(ids, **common, **options).scores[-1]
    expected = model.generate(ids, **common, use_cache=False).scores[-1]
    assert torch.allclose(scores, expected, atol=1e-4), "use_cache=None changes what Qwen2-VL generates"


def test_generate(model, tokens):
    check_generation(model, tokens(8))


@pytest.mark.workaround
def test_with_the_cache_on(model, tokens):
    check_generation(model, tokens(8), use_cache=True)
