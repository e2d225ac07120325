# /// script
# dependencies = ["torch", "transformers>=4.36", "flash-attn"]
#
# [tool.gpumatrix]
# kind = "health"
# category = "dtype"
# gpu = { min-arch = "sm80" }
# ///
"""A Llama with FlashAttention 2 agrees with eager attention in fp32; padding takes its variable-length kernel."""

import pytest
import torch  # noqa: F401  (up here, its import is shared between cells)


@pytest.mark.parametrize("operation", ["forward", "backward", "generate", "padded_generate"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"], indirect=True)
def test_llama(gpu, lm_check, dtype, operation):
    lm_check(operation, "flash_attention_2", dtype)
