# /// script
# dependencies = ["torch>=2.4", "torchao>=0.7"]
#
# [tool.gpumatrix]
# report = "https://github.com/Tencent-Hunyuan/Hunyuan-GameCraft-1.0/issues/24"
# kind = "mismatch"
# category = "api"
# signatures = [
#     "module 'torch' has no attribute 'int1'",
#     { message = "has no attribute 'register_constant'", frame = "torchao/*" },
# ]
# cause = """\
# torchao uses dtypes or functions that this torch lacks, and declares no oldest torch. transformers and diffusers \
# import torchao wherever it is installed, so they fail with it."""
# fixed-in = "torch"
# workaround = "Uninstall torchao if you do not use it, or install a release from the time of your torch."
# ///
"""A newer torchao does not import on an older torch."""


def test_import():
    from torchao.quantization import quantize_

    assert callable(quantize_)
