# /// script
# dependencies = ["torch>=2.5", "diffusers>=0.35", "flash-attn>=2.7"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/diffusers/issues/12605"
# kind = "bug"
# category = "wrong-result"
# without-kernels = ["flash-attn"]
# signatures = ["the flash backend ignored the attention mask"]
# cause = """diffusers discards the arguments that an attention backend does not take, the mask among them, so padding \
# is attended to. The fix raises an error instead."""
# fixed-in = "diffusers"
# workaround = "Use the `native` attention backend with models that pass a mask."
# ///
"""diffusers' `flash` backend drops an attention mask without a word; it must apply it or refuse it."""

import torch


def test_mask_is_applied_or_refused(attention_kernels, device):
    from diffusers.models.attention_dispatch import dispatch_attention_fn

    torch.manual_seed(0)
    q, k, v = torch.randn(3, 2, 16, 4, 32, device=device).half()
    mask = (torch.arange(16, device=device) < 8).expand(2, 1, 1, 16)
    expected = dispatch_attention_fn(q.float(), k.float(), v.float(), mask, backend="native")
    try:
        actual = dispatch_attention_fn(q, k, v, mask, backend="flash")
    except ValueError as refusal:
        assert "attn_mask" in str(refusal)
    else:
        assert (actual - expected).abs().max() < 0.02, "the flash backend ignored the attention mask"
