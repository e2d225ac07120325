# /// script
# dependencies = ["torch", "flash-attn>=2"]
#
# [tool.gpumatrix]
# report = "https://github.com/Dao-AILab/flash-attention/issues/1832"
# kind = "mismatch"
# category = "abi"
# signatures = ["flash_attn_2_cuda*.so: undefined symbol"]
# cause = """flash-attn's compiled extension was built for another release of torch, or with the other C++ ABI, and \
# needs a symbol that this torch does not have."""
# workaround = """Install the release wheel whose name has your torch, CUDA and cxx11abi (see \
# `torch.compiled_with_cxx11_abi()`), or rebuild with FLASH_ATTENTION_FORCE_BUILD=TRUE and no wheel cache."""
# ///
"""flash-attn's extension is linked against one torch and cannot be imported under most others."""

import torch  # noqa: F401 (loads the libraries that the extension links against)


def test_extension_imports():
    import flash_attn
    import flash_attn_2_cuda

    assert callable(flash_attn_2_cuda.fwd)
    assert callable(flash_attn.flash_attn_func)
