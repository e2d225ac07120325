# /// script
# dependencies = ["torch>=2.1.1", "transformers>=4.36"]
#
# [tool.gpumatrix]
# kind = "health"
# category = "dtype"
# ///
"""A Llama in half precision agrees with eager attention in fp32."""

import pytest
import torch  # noqa: F401  (up here, its import is shared between cells)


@pytest.mark.parametrize("operation", ["forward", "backward", "generate"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"], indirect=True)
@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_llama(lm_check, attention, dtype, operation):
    lm_check(operation, attention, dtype)
