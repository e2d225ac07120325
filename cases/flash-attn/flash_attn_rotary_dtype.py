# /// script
# dependencies = ["torch", "transformers>=4.49,<4.53", "flash-attn>=2.3"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/issues/36257"
# kind = "bug"
# category = "dtype"
# without-kernels = ["flash-attn"]
# signatures = ["Input and cos/sin must have the same dtype"]
# cause = """Qwen2.5-VL casts queries and keys to fp32 for flash-attn's rotary embedding but leaves cos and sin in the \
# model's dtype, and flash-attn asserts that they agree."""
# fixed-in = "transformers"
# workaround = "Load the model with `attn_implementation='sdpa'`."
# ///
"""Qwen2.5-VL's vision tower hands flash-attn fp32 queries with bf16 rotary tables.

Later releases of transformers no longer use flash-attn's rotary embedding here.
"""

import torch
from transformers.models.qwen2_5_vl import modeling_qwen2_5_vl as qwen


def test_vision_rotary_in_bf16(rotary, device, monkeypatch):
    if device == "cpu":  # transformers makes this import only where it sees a GPU
        monkeypatch.setattr(qwen, "apply_rotary_emb", rotary.apply_rotary_emb, raising=False)
    torch.manual_seed(0)
    q, k = torch.randn(2, 8, 4, 32).to(device, torch.bfloat16)
    # Casting the whole model, as DeepSpeed does, also casts the buffer that the tables come from.
    angles = qwen.Qwen2_5_VisionRotaryEmbedding(32).to(device, torch.bfloat16)(8).repeat(1, 2)

    expected = qwen.apply_rotary_pos_emb_vision(q, k, angles.cos(), angles.sin())
    actual = qwen.apply_rotary_pos_emb_flashatt(q[None], k[None], angles.cos(), angles.sin())
    torch.testing.assert_close(torch.cat(actual), torch.stack(expected), atol=0.05, rtol=0.05)
