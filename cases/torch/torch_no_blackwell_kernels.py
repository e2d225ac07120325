# /// script
# dependencies = ["torch"]
#
# [tool.gpumatrix]
# report = "https://github.com/pytorch/pytorch/issues/167244"
# kind = "mismatch"
# category = "gpu-arch"
# signatures = [
#     "this torch has no code for sm_120",
#     "CUDA capability sm_120 is not compatible with the current PyTorch installation",
#     "CUDA error: no kernel image is available for execution on the device",
# ]
# cause = """\
# Builds of torch for CUDA before 12.8 have no code for Blackwell GPUs (RTX 50 series). CUDA still counts as \
# available, and the first kernel fails."""
# fixed-in = "torch"
# workaround = "Install a build of torch for CUDA 12.8 or later."
# ///
"""torch's default build has no kernels for an RTX 50 series card."""


def test_build_serves_blackwell(assert_build_serves):
    assert_build_serves(120)
