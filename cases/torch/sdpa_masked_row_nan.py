# /// script
# dependencies = ["torch"]
#
# [tool.gpumatrix]
# report = "https://github.com/pytorch/pytorch/issues/103963"
# kind = "bug"
# category = "wrong-result"
# signatures = ["attention gives NaN for a fully masked row"]
# cause = """\
# A query that may attend to nothing, as left padding produces, takes a softmax over minus infinity alone. The NaN \
# that results spreads to every token in the next layer."""
# fixed-in = "torch"
# workaround = "Let every position attend to itself, padding included."
# ///
"""scaled_dot_product_attention returns NaN for a query whose mask hides every key."""

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention


def attend(visible, device):
    torch.manual_seed(0)
    return scaled_dot_product_attention(*torch.randn(3, 1, 2, 8, 16, device=device), attn_mask=visible.to(device))


def left_padded_causal_mask():
    visible = torch.ones(8, 8, dtype=torch.bool).tril()
    visible[:, :3] = False
    return visible


def test_left_padding(device):
    assert attend(left_padded_causal_mask(), device).isfinite().all(), "attention gives NaN for a fully masked row"


@pytest.mark.workaround
def test_every_token_sees_itself(device):
    assert attend(left_padded_causal_mask() | torch.eye(8, dtype=torch.bool), device).isfinite().all()
