# /// script
# dependencies = ["torch", "xformers>=0.0.22"]
#
# [tool.gpumatrix]
# report = "https://github.com/facebookresearch/xformers/issues/1399"
# kind = "bug"
# category = "api"
# signatures = [
#     "module 'xformers.ops' has no attribute 'memory_efficient_attention'",
#     "cannot import name 'memory_efficient_attention' from 'xformers.ops'",
#     "the related symbols are unavailable because mslk could not be imported",
# ]
# cause = """xformers moved its attention into the package mslk and depends on it, but the mslk on PyPI is an empty \
# placeholder."""
# workaround = "Install mslk from PyTorch's own index for your CUDA build, or keep an xformers from before the move."
# ///
"""A plain install of xformers has no `memory_efficient_attention`."""


def test_attention_is_exported():
    import xformers.ops

    assert callable(xformers.ops.memory_efficient_attention)
