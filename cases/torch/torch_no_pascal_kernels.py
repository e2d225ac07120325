# /// script
# dependencies = ["torch"]
#
# [tool.gpumatrix]
# report = "https://github.com/bnsreenu/digitalsreeni-image-annotator/issues/57"
# kind = "usage"
# category = "gpu-arch"
# signatures = [
#     "this torch has no code for sm_61",
#     "CUDA capability sm_6* is not compatible with the current PyTorch installation",
#     "CUDA error: no kernel image is available for execution on the device",
# ]
# cause = """\
# Builds of torch for CUDA 12.8 and later leave out Pascal GPUs (GTX 10 series, P40, P100). CUDA still counts as \
# available, and the first kernel fails."""
# workaround = "Install a build of torch for CUDA 12.6 or earlier."
# ///
"""torch's default build has no kernels for a GTX 10 series card."""


def test_build_serves_pascal(assert_build_serves):
    assert_build_serves(61)
