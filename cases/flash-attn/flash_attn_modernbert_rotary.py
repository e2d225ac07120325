# /// script
# dependencies = ["torch", "transformers>=4.48,<5", "flash-attn>=2.6.3"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/pull/38912"
# kind = "mismatch"
# category = "api"
# without-kernels = ["flash-attn"]
# signatures = ["__init__() got an unexpected keyword argument 'pos_idx_in_fp32'"]
# cause = """flash-attn removed the argument `pos_idx_in_fp32` from `RotaryEmbedding`, and ModernBERT, which picks \
# FlashAttention whenever it is installed, still passes it."""
# fixed-in = "transformers"
# workaround = "Load the model with `attn_implementation='sdpa'`, or keep an older flash-attn."
# ///
"""ModernBERT cannot build its FlashAttention layers on a flash-attn that dropped one of their arguments."""

import importlib
import sys

import torch
import transformers.modeling_utils  # noqa: F401 (loaded first, so that only ModernBERT sees the answer below)

MODULE = "transformers.models.modernbert.modeling_modernbert"


def test_rotary_layer(flash_attn, device, monkeypatch):
    if device == "cpu":  # the layer derives from flash-attn's only where transformers sees a GPU
        for home in ("transformers.utils", "transformers.utils.import_utils"):
            monkeypatch.setattr(f"{home}.is_flash_attn_2_available", lambda: True)
        monkeypatch.delitem(sys.modules, MODULE, raising=False)
    layer = importlib.import_module(MODULE).ModernBertUnpaddedRotaryEmbedding(dim=4, base=100.0, device=device)
    torch.testing.assert_close(layer.inv_freq.cpu(), torch.tensor([1.0, 0.1]))
