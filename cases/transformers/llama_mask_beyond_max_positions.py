# /// script
# dependencies = ["torch", "transformers>=4.35"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/pull/29263"
# kind = "bug"
# category = "mask-size"
# signatures = [
#     { message = "The size of tensor a (*) must match", frame = "llama/modeling_llama.py:_update_causal_mask" },
# ]
# cause = """\
# Llama cuts its mask from a buffer of `max_position_embeddings` tokens, which does not grow enough for a longer \
# sequence."""
# workaround = "Load the model with a `max_position_embeddings` that covers the prompt and the new tokens."
# fixed-in = "transformers"
# ///
"""Llama's preallocated causal mask is too small for a sequence beyond `max_position_embeddings`."""

import pytest
import torch


def test_long_prompt(tiny_lm, tokens):
    ids = tokens(40)
    logits = tiny_lm(max_position_embeddings=16)(ids, attention_mask=torch.ones_like(ids)).logits
    torch.testing.assert_close(logits, tiny_lm()(ids).logits)


def test_generating_past_the_limit(tiny_lm, tokens):
    ids = tokens(12)
    output = tiny_lm(max_position_embeddings=16).generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=8)
    assert output.shape == (1, 20)


@pytest.mark.workaround
def test_with_a_higher_limit(tiny_lm, tokens):
    ids = tokens(40)
    output = tiny_lm(max_position_embeddings=64).generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=8)
    assert output.shape == (1, 48)
