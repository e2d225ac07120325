# /// script
# dependencies = ["torch", "transformers>=4.35", "accelerate"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/issues/30019"
# kind = "bug"
# category = "dtype"
# optional-dependencies = ["flash-attn"]
# signatures = [
#     "query and key must have the same dtype",
#     "Expected query, key, and value to have the same dtype, but got query.dtype: c10::* key.dtype: float and",
#     "stand-in kernel got mixed dtypes",
# ]
# cause = """accelerate's mixed-precision wrapper casts a model's outputs to fp32, a tuple-style KV cache among them. \
# The next decoding step then meets a half-precision query with fp32 keys."""
# fixed-in = "transformers"
# workaround = "Generate with accelerator.unwrap_model(model, keep_fp32_wrapper=False), or with use_cache=False."
# ///
"""A model prepared for mixed precision, as Trainer prepares it, gets its KV cache back in fp32."""

import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState


@pytest.fixture
def accelerator(device):
    yield Accelerator(cpu=device == "cpu", mixed_precision="bf16")
    AcceleratorState._reset_state(reset_partial_state=True)  # it is global to the process


def test_sdpa_generate(accelerator, tiny_lm, tokens):
    model = accelerator.prepare_model(tiny_lm(dtype=torch.bfloat16))  # SDPA is the default wherever Llama has it
    assert model.generate(tokens(8), max_new_tokens=4).shape == (1, 12)


def test_fa2_generate(flash_attention, accelerator, tiny_lm, tokens):
    model = accelerator.prepare_model(tiny_lm(dtype=torch.bfloat16, attention="flash_attention_2"))
    assert model.generate(tokens(8), max_new_tokens=4).shape == (1, 12)


def test_fa2_decode_loop(flash_attention, accelerator, tiny_lm, tokens):
    model = accelerator.prepare_model(tiny_lm(dtype=torch.bfloat16, attention="flash_attention_2"))
    with torch.no_grad():
        step = model(tokens(8), use_cache=True)
        for _ in range(3):
            step = model(step.logits[:, -1:].argmax(-1), past_key_values=step.past_key_values, use_cache=True)
    assert step.logits.isfinite().all()
