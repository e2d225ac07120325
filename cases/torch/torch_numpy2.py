# /// script
# dependencies = ["torch", "numpy"]
#
# [tool.gpumatrix]
# report = "https://github.com/pytorch/pytorch/issues/132179"
# kind = "mismatch"
# category = "abi"
# signatures = ["RuntimeError: Numpy is not available", "Could not infer dtype of numpy.float32"]
# cause = """\
# This torch was compiled against NumPy 1, cannot load the C interface of NumPy 2, and does not declare the limit. \
# The import only warns; the first conversion fails."""
# fixed-in = "torch"
# workaround = "Install numpy<2."
# ///
"""A torch that was built for NumPy 1 cannot exchange arrays with NumPy 2."""

import numpy as np
import torch


def test_tensor_to_array(device):
    assert torch.arange(3, device=device).cpu().numpy().tolist() == [0, 1, 2]


def test_array_to_tensor(device):
    assert torch.tensor(np.arange(3, dtype=np.float32), device=device).tolist() == [0, 1, 2]
