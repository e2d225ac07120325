# /// script
# dependencies = ["torch", "transformers>=5.2"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/pull/45513"
# kind = "bug"
# category = "wrong-result"
# signatures = ["linear attention lost the cached tokens"]
# cause = """\
# Qwen3.5's linear-attention layers read their cached state only for a single new token. Given several, as in a \
# chat's next turn or speculative decoding, they silently start from nothing."""
# workaround = "Feed the tokens after a cache one at a time, or run the whole sequence again."
# fixed-in = "transformers"
# ///
"""Qwen3.5 forgets its cache when it is given more than one new token."""

import pytest
import torch


@torch.no_grad()
def check_continuation(tiny_lm, ids, step):
    # Larger weights lift the fault well above rounding.
    model = tiny_lm("qwen3_5_text", layer_types=["linear_attention", "full_attention"], initializer_range=0.1)
    cache = model(ids[:, :8], use_cache=True).past_key_values
    logits = [model(part, past_key_values=cache, use_cache=True).logits for part in ids[:, 8:].split(step, dim=1)]
    expected = model(ids).logits[:, 8:]
    error = torch.dist(torch.cat(logits, dim=1), expected) / expected.norm()
    assert error < 0.02, f"linear attention lost the cached tokens: logits are off by {error:.0%}"


def test_several_tokens_after_a_cache(tiny_lm, tokens):
    check_continuation(tiny_lm, tokens(12), step=4)


@pytest.mark.workaround
def test_one_token_at_a_time(tiny_lm, tokens):
    check_continuation(tiny_lm, tokens(12), step=1)
