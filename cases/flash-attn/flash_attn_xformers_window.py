# /// script
# dependencies = ["torch", "xformers>=0.0.22,<0.0.36", "flash-attn>=2.3"]
#
# [tool.gpumatrix]
# report = "https://github.com/facebookresearch/xformers/issues/1267"
# kind = "mismatch"
# category = "api"
# without-kernels = ["flash-attn"]
# signatures = ["Requires Flash-Attention version * but got"]
# cause = """xformers uses an installed flash-attn and raises at import if its version is outside a narrow range, \
# which its package metadata does not declare. diffusers then cannot be imported either."""
# workaround = "Install a flash-attn in the range that the message names, or set XFORMERS_IGNORE_FLASH_VERSION_CHECK=1."
# ///
"""xformers cannot be imported next to a flash-attn release that it does not know."""

import pytest


def test_import(flash_attn):
    from xformers.ops import memory_efficient_attention

    assert callable(memory_efficient_attention)


@pytest.mark.workaround
def test_import_without_the_check(flash_attn, monkeypatch):
    monkeypatch.setenv("XFORMERS_IGNORE_FLASH_VERSION_CHECK", "1")
    test_import(flash_attn)
