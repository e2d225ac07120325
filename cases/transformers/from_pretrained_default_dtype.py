# /// script
# dependencies = ["torch", "transformers>=4.37"]
#
# [tool.gpumatrix]
# report = "https://github.com/filliptm/ComfyUI_FL-CosyVoice3/issues/6"
# kind = "usage"
# category = "dtype"
# signatures = [
#     { message = "have the same dtype, but got Float and BFloat16", frame = "qwen2/modeling_qwen2.py:forward" },
# ]
# cause = """\
# `from_pretrained` used to load every model in fp32 and now keeps the checkpoint's dtype, so code that feeds it \
# fp32 tensors meets bf16 weights."""
# workaround = "Pass `dtype=torch.float32` to `from_pretrained`, or cast the inputs to `model.dtype`."
# ///
"""Code that counts on `from_pretrained` loading in fp32 breaks on a bf16 checkpoint."""

import pytest
import torch
from transformers import AutoModelForCausalLM


@pytest.fixture
def checkpoint(tiny_lm, tmp_path):
    tiny_lm("qwen2", dtype=torch.bfloat16).save_pretrained(tmp_path)
    return tmp_path


def test_fp32_embeddings(checkpoint, device):
    model = AutoModelForCausalLM.from_pretrained(checkpoint).to(device)
    assert model(inputs_embeds=torch.randn(1, 8, 64, device=device)).logits.isfinite().all()


@pytest.mark.workaround
def test_with_an_explicit_dtype(checkpoint, device):
    model = AutoModelForCausalLM.from_pretrained(checkpoint, torch_dtype=torch.float32).to(device)  # the older name
    assert model(inputs_embeds=torch.randn(1, 8, 64, device=device)).logits.isfinite().all()
