# /// script
# dependencies = ["torch", "transformers>=4.35"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/issues/28056"
# kind = "bug"
# category = "mask-size"
# signatures = [{ message = "Attention mask should be of size", frame = "torch/utils/checkpoint.py:backward" }]
# cause = """\
# Gradient checkpointing runs each layer a second time, which adds its keys to the cache again, so they are twice as \
# long as the mask."""
# workaround = "Set `model.config.use_cache = False` while training."
# fixed-in = "transformers"
# ///
"""Llama under gradient checkpointing fills its cache twice, and the mask no longer fits."""

import pytest
import torch


def check_gradients(model, ids):
    mask = torch.ones_like(ids)
    mask[0, -2:] = 0  # without padding, SDPA is given no mask

    def gradient():
        model.zero_grad()
        model(ids, attention_mask=mask, labels=ids).loss.backward()
        return model.get_input_embeddings().weight.grad.clone()

    expected = gradient()
    model.gradient_checkpointing_enable()
    torch.testing.assert_close(gradient(), expected)


def test_backward_with_checkpointing(tiny_lm, tokens):
    check_gradients(tiny_lm().train(), tokens(8, batch=2))


@pytest.mark.workaround
def test_with_the_cache_off(tiny_lm, tokens):
    check_gradients(tiny_lm(use_cache=False).train(), tokens(8, batch=2))
