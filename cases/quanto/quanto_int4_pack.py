# /// script
# dependencies = ["torch>=2.4", "optimum-quanto>=0.2.3"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/optimum-quanto/issues/274"
# kind = "mismatch"
# category = "int4-pack"
# signatures = [
#     { message = "expect weight to be kByte", frame = "tinygemm/packed.py:pack" },
#     { message = "expect weight to be kByte", frame = "test_weight_int4pack_mm.py:main" },
#     { message = "Expected in.dtype() == at::kByte", frame = "tinygemm/packed.py:pack" },
#     { message = "Could not run 'aten::_convert_weight_to_int4pack'", frame = "tinygemm/packed.py:pack" },
# ]
# cause = """\
# optimum-quanto calls torch's private int4 pack operator in a way that torch has dropped: first its input changed \
# from int32 to uint8, then its CPU kernel moved to another name."""
# fixed-in = "optimum-quanto"
# ///
"""Freezing a bf16 model with qint4 weights calls torch's int4 pack as an earlier torch expected."""

import torch
from optimum.quanto import freeze, qint4, quantize


@torch.no_grad()
def test_freeze_and_forward(device):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(256, 128)).to(device, torch.bfloat16)
    x = torch.randn(4, 256).to(device, torch.bfloat16)
    expected = model(x).float()
    quantize(model, weights=qint4)
    freeze(model)
    assert (model(x) - expected).norm() < 0.2 * expected.norm()  # rounding to four bits costs about 0.07
