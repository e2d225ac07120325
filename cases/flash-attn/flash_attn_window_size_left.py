# /// script
# dependencies = ["torch", "flash-attn>=2.6.3", "yunchang>=0.6"]
#
# [tool.gpumatrix]
# report = "https://github.com/xdit-project/xDiT/issues/547"
# kind = "mismatch"
# category = "api"
# without-kernels = ["flash-attn"]
# signatures = ["_flash_attn_forward() got an unexpected keyword argument 'window_size_left'"]
# cause = """flash-attn split the `window_size` argument of a private function in two, and yunchang's version check \
# switches to the new form one release too early."""
# workaround = "Upgrade flash-attn."
# ///
"""yunchang, the ring attention under xDiT, calls a private flash-attn function with arguments it does not have yet."""

import torch


def test_ring_attention_block(attention_kernels, device):
    from yunchang.kernels.attention import flash_attn_forward

    torch.manual_seed(0)
    q, k, v = torch.randn(3, 2, 16, 4, 32, device=device).half()
    expected = torch.nn.functional.scaled_dot_product_attention(*(x.float().transpose(1, 2) for x in (q, k, v)))
    actual, _ = flash_attn_forward(q, k, v, softcap=0.0)
    torch.testing.assert_close(actual.float(), expected.transpose(1, 2), atol=0.01, rtol=0.01)
