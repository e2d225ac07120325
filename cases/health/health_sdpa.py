# /// script
# dependencies = ["torch"]
#
# [tool.gpumatrix]
# kind = "health"
# category = "wrong-result"
# ///
"""torch's fused attention and its gradients agree with the formula, worked out in fp64."""

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"], indirect=True)
@pytest.mark.parametrize("masking", ["is_causal", "attn_mask"])
def test_attention(masking, dtype, device, assert_matches):
    torch.manual_seed(0)
    exact = torch.randn(3, 2, 4, 32, 64).to(dtype).double().requires_grad_()
    inputs = exact.detach().to(device, dtype).requires_grad_()
    visible = torch.ones(32, 32, dtype=torch.bool).tril()

    actual = scaled_dot_product_attention(*inputs, **{masking: masking == "is_causal" or visible.to(device)})
    query, key, value = exact
    expected = (query @ key.mT / 64**0.5).masked_fill(~visible, -torch.inf).softmax(-1) @ value
    assert_matches(actual, expected, dtype)

    actual.float().square().sum().backward()
    expected.square().sum().backward()
    for ours, theirs in zip(inputs.grad, exact.grad):
        assert_matches(ours, theirs, dtype)
