# /// script
# dependencies = ["torch>=2.1.1", "transformers>=4.36"]
#
# [tool.gpumatrix]
# kind = "health"
# category = "mask-size"
# ///
"""Each row of a padded batch gets the logits that it gets alone."""

import pytest
import torch


@pytest.mark.parametrize("operation", ["left_padded", "right_padded", "padded_generate"])
@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_llama(lm_check, attention, operation):
    lm_check(operation, attention, torch.float32)
