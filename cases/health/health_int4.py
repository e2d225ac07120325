# /// script
# dependencies = ["torch>=2.2"]
#
# [tool.gpumatrix]
# kind = "health"
# category = "int4-pack"
# ///
"""torch's int4 pack and matmul, called as each release expects, agree with the dequantised weights.

Before 2.2 torch has no such operators.
"""

import pytest
import torch

OUTPUTS, INPUTS, GROUP, TILES = 64, 256, 32, 8


def int4_matmul(x, codes, scales_and_zeros):
    if x.is_cpu and torch.__version__ >= (2, 6):
        packed = torch._convert_weight_to_int4pack_for_cpu(codes, TILES)
        return torch._weight_int4pack_mm_for_cpu(x, packed, GROUP, scales_and_zeros)
    if torch.__version__ >= (2, 5):
        codes = (codes[:, ::2] << 4 | codes[:, 1::2]).to(torch.uint8)
    return torch._weight_int4pack_mm(x, torch._convert_weight_to_int4pack(codes, TILES), GROUP, scales_and_zeros)


@pytest.mark.parametrize("dtype", ["bfloat16"], indirect=True)
def test_round_trip(dtype, device, assert_matches):
    if device == "cpu" and torch.__version__ < (2, 3):
        pytest.skip("this torch has int4 kernels for GPUs only")
    if device == "cuda" and (torch.version.cuda or "").startswith("11."):
        pytest.skip("torch's CUDA 11 builds leave the int4 kernels out")
    torch.manual_seed(0)
    x = torch.randn(4, INPUTS).to(dtype)
    codes = torch.randint(16, (OUTPUTS, INPUTS), dtype=torch.int32)
    scales_and_zeros = (torch.rand(INPUTS // GROUP, OUTPUTS, 2) * torch.tensor([0.25, 1])).to(dtype)

    scales, zeros = scales_and_zeros.float().repeat_interleave(GROUP, dim=0).unbind(-1)
    expected = x.float() @ ((codes.T - 8) * scales + zeros)
    assert_matches(int4_matmul(x.to(device), codes.to(device), scales_and_zeros.to(device)), expected, dtype)
