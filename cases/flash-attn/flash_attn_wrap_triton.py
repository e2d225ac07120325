# /// script
# dependencies = ["torch", "flash-attn>=2.3"]
#
# [tool.gpumatrix]
# report = "https://github.com/Dao-AILab/flash-attention/issues/2037"
# kind = "mismatch"
# category = "api"
# without-kernels = ["flash-attn"]
# signatures = ["module 'torch.library' has no attribute 'wrap_triton'"]
# cause = """flash-attn launches its rotary kernel through `torch.library.wrap_triton`, which older torch releases \
# lack, and declares no lower bound on torch."""
# workaround = "Upgrade torch, or keep an older flash-attn."
# ///
"""flash-attn's rotary embedding needs a newer torch than some of its own wheels are built for."""

import torch


def test_rotary_embedding(rotary, device):
    torch.manual_seed(0)
    x, angles = torch.randn(2, 8, 4, 32, device=device), torch.randn(8, 16, device=device)
    rotated = torch.complex(*x.chunk(2, dim=-1)) * torch.complex(angles.cos(), angles.sin())[:, None]
    actual = rotary.apply_rotary_emb(x, angles.cos(), angles.sin())
    torch.testing.assert_close(actual, torch.cat([rotated.real, rotated.imag], dim=-1), atol=1e-4, rtol=1e-4)
