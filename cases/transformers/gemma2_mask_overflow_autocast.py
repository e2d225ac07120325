# /// script
# dependencies = ["torch", "transformers>=4.42"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/pull/35398"
# kind = "bug"
# category = "dtype"
# signatures = [{ message = "converted to type *Half without overflow", frame = "gemma2/modeling_gemma2.py:forward" }]
# cause = """\
# Gemma 2 fills its fp16 sliding-window mask with the lowest value of the activations' dtype, which under bf16 \
# autocast is too large for fp16."""
# workaround = "Load the weights in the dtype that autocast uses."
# fixed-in = "transformers"
# ///
"""Gemma 2 with fp16 weights overflows its sliding-window mask under bf16 autocast."""

import pytest
import torch


def check_forward(tiny_lm, ids, device, dtype):
    model = tiny_lm("gemma2", dtype=dtype, attention="eager", num_hidden_layers=3, head_dim=16)
    with torch.autocast(device, torch.bfloat16):
        assert model(ids, use_cache=False).logits.isfinite().all()


def test_fp16_weights(tiny_lm, tokens, device):
    check_forward(tiny_lm, tokens(8), device, torch.float16)


@pytest.mark.workaround
def test_with_bf16_weights(tiny_lm, tokens, device):
    check_forward(tiny_lm, tokens(8), device, torch.bfloat16)
