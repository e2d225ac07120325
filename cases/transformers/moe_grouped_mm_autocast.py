# /// script
# dependencies = ["torch", "transformers>=4.46"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/issues/43828"
# kind = "bug"
# category = "dtype"
# signatures = [{ message = "same dtype", frame = "transformers/integrations/moe.py:_grouped_linear" }]
# cause = """\
# Mixture-of-experts layers use a grouped matrix product that autocast does not cover, so fp32 activations meet bf16 \
# expert weights."""
# workaround = "Load the model with `experts_implementation=\"eager\"`."
# fixed-in = "transformers"
# ///
"""A bf16 mixture-of-experts model fails under autocast when fp32 activations reach its experts."""

import pytest
import torch


def check_forward(tiny_lm, ids, device, **config):
    model = tiny_lm("phimoe", dtype=torch.bfloat16, attention="eager", num_local_experts=4, **config)
    # CUDA's autocast makes LayerNorm return fp32 and the CPU's does not; fp32 norms and embeddings do so on both.
    for module in model.modules():
        if isinstance(module, (torch.nn.LayerNorm, torch.nn.Embedding)):
            module.float()
    with torch.autocast(device, torch.bfloat16):
        assert model(ids).logits.isfinite().all()


def test_forward_under_autocast(tiny_lm, tokens, device):
    check_forward(tiny_lm, tokens(8), device)


@pytest.mark.workaround
def test_with_eager_experts(tiny_lm, tokens, device):
    check_forward(tiny_lm, tokens(8), device, experts_implementation="eager")
