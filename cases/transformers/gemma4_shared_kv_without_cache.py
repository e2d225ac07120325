# /// script
# dependencies = ["torch", "transformers>=5.5"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/pull/45253"
# kind = "bug"
# category = "wrong-result"
# signatures = ["Gemma 4's logits depend on use_cache"]
# cause = """\
# Gemma 4's later layers borrow keys and values from earlier ones through the cache. With no cache, as in most \
# fine-tuning, they silently use projections that were never trained."""
# workaround = "Keep `use_cache=True` and leave gradient checkpointing off."
# fixed-in = "transformers"
# ///
"""Gemma 4 computes other logits when it runs without a cache."""

import torch


def test_logits_without_a_cache(tiny_lm, tokens):
    model = tiny_lm(
        "gemma4_text",
        num_hidden_layers=4,
        num_kv_shared_layers=2,
        layer_types=["sliding_attention", "full_attention"] * 2,
        vocab_size_per_layer_input=128,
    )
    ids = tokens(8)
    cached, uncached = (model(ids, use_cache=choice).logits for choice in (True, False))
    assert torch.allclose(uncached, cached, atol=1e-4), "Gemma 4's logits depend on use_cache"
