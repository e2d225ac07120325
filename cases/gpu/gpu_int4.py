# /// script
# dependencies = ["torch>=2.2"]
#
# [tool.gpumatrix]
# kind = "health"
# category = "int4-pack"
# gpu = { min-arch = "sm80" }
# ///
"""torch's CUDA int4 pack and matmul agree with the dequantised weights, for the smallest and largest tiles."""

import pytest
import torch

OUTPUTS, INPUTS = 256, 1024


@pytest.mark.parametrize(("group", "tiles"), [(32, 2), (128, 8)])
def test_against_dequantised_weights(group, tiles, gpu, assert_near):
    if (torch.version.cuda or "").startswith("11."):
        pytest.skip("torch's CUDA 11 builds leave the int4 kernels out")
    torch.manual_seed(0)
    x = torch.randn(16, INPUTS).bfloat16()
    codes = torch.randint(16, (OUTPUTS, INPUTS), dtype=torch.int32)
    scales_and_zeros = (torch.rand(INPUTS // group, OUTPUTS, 2) * 0.1).bfloat16()
    scales, zeros = scales_and_zeros.float().repeat_interleave(group, dim=0).unbind(-1)
    expected = x.float() @ ((codes.T - 8) * scales + zeros)

    if torch.__version__ >= (2, 5):  # two codes to a byte, the first in the high half
        codes = (codes[:, ::2] << 4 | codes[:, 1::2]).to(torch.uint8)
    packed = torch._convert_weight_to_int4pack(codes.to(gpu), tiles)
    assert_near(torch._weight_int4pack_mm(x.to(gpu), packed, group, scales_and_zeros.to(gpu)), expected)
