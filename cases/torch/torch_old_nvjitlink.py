# /// script
# dependencies = ["torch<2.11", "nvidia-nvjitlink-cu12"]
#
# [tool.gpumatrix]
# report = "https://github.com/pytorch/pytorch/issues/140797"
# kind = "mismatch"
# category = "abi"
# signatures = ["undefined symbol: __nvJitLink*, version libnvJitLink.so.12"]
# cause = """\
# torch's cuSPARSE needs an nvJitLink at least as new as itself, and an older one is loaded: from the environment, \
# or from a CUDA toolkit on LD_LIBRARY_PATH."""
# workaround = """\
# Take the CUDA toolkit off LD_LIBRARY_PATH, and reinstall torch so that it brings its own nvidia-nvjitlink-cu12."""
# ///
"""torch does not import when the loader finds an nvJitLink from an older CUDA 12.

An older wheel, forced past torch's pin, is the library that gets found here. Builds for CUDA 13 do not use it.
"""


def test_import(device):
    import torch

    assert torch.eye(2, device=device).to_sparse().sum().item() == 2
