# /// script
# dependencies = ["torch>=2.1"]
#
# [tool.gpumatrix]
# kind = "health"
# category = "wrong-result"
# gpu = { min-arch = "sm80" }
# ///
"""SDPA's flash backend agrees with its math backend, forward and backward."""

from functools import partial

import pytest


@pytest.mark.parametrize(("dtype", "causal"), [("float16", False), ("bfloat16", True)])
def test_against_math(dtype, causal, sdpa, check_attention):
    check_attention(partial(sdpa, "flash", is_causal=causal), dtype, is_causal=causal)
