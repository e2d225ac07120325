# /// script
# dependencies = ["torch>=2.5"]
#
# [tool.gpumatrix]
# report = "https://github.com/pytorch/ao/issues/1389"
# kind = "usage"
# category = "int4-pack"
# signatures = ["Could not run 'aten::_convert_weight_to_int4pack' with arguments from the 'CPU' backend"]
# cause = """\
# torch moved int4 packing on the CPU to an operator of its own, with another input and layout. The old name now \
# serves GPUs only."""
# workaround = """\
# Move the weights to the GPU before quantising. On the CPU, call _convert_weight_to_int4pack_for_cpu with int32 \
# codes, and _weight_int4pack_mm_for_cpu."""
# ///
"""The int4 pack operator no longer takes weights that are on the CPU, whether or not there is a GPU."""

import pytest
import torch

CODES = torch.randint(16, (64, 128), dtype=torch.int32, generator=torch.Generator().manual_seed(0))


def assert_holds_the_codes(packed, matmul):
    # A scale of 1 and a zero point of 8 leave the codes as they are.
    scales_and_zeros = torch.tensor([1, 8], dtype=torch.bfloat16).repeat(4, 64, 1)
    assert matmul(torch.eye(128, dtype=torch.bfloat16), packed, 32, scales_and_zeros).T.int().equal(CODES)


def test_pack_on_the_cpu():
    pairs = (CODES[:, ::2] << 4 | CODES[:, 1::2]).to(torch.uint8)
    assert_holds_the_codes(torch._convert_weight_to_int4pack(pairs, 2), torch._weight_int4pack_mm)


@pytest.mark.workaround
@pytest.mark.skipif(torch.__version__ < (2, 6), reason="this torch has no separate CPU operators")
def test_cpu_operators():
    assert_holds_the_codes(torch._convert_weight_to_int4pack_for_cpu(CODES, 2), torch._weight_int4pack_mm_for_cpu)
