"""What the xformers cases share."""

import pytest


@pytest.fixture
def xformers_kernel(device, stand_in, monkeypatch):
    """Lets `memory_efficient_attention` run on a CPU, without gradients, behind all of xformers' own checks."""
    if device == "cuda":
        return
    stand_in("SDPA replaces xformers' CUTLASS kernel")
    import torch
    from xformers.ops.fmha import cutlass

    def attend(inputs, needs_gradient):
        q, k, v = (x.float().transpose(1, 2) for x in (inputs.query, inputs.key, inputs.value))
        bias = None if inputs.attn_bias is None else inputs.attn_bias.float()
        with torch.autocast("cpu", enabled=False):
            out = torch.nn.functional.scaled_dot_product_attention(q, k, v, bias, scale=inputs.scale)
        return out.transpose(1, 2).to(inputs.query.dtype), None

    monkeypatch.setattr(cutlass.FwOp, "SUPPORTED_DEVICES", {"cpu"})
    monkeypatch.setattr(cutlass.FwOp, "apply", attend)
