# /// script
# dependencies = ["torch>=2.2", "hqq>=0.1.8"]
#
# [tool.gpumatrix]
# report = "https://github.com/dropbox/hqq/issues/103"
# kind = "mismatch"
# category = "int4-pack"
# signatures = [
#     "Expected in.dtype() == at::kInt to be true",
#     "expect weight to be kInt",
#     { message = "Expected in.dtype() == at::kByte to be true", frame = "hqq/backends/torchao.py:*" },
#     { message = "expect weight to be kByte", frame = "hqq/backends/torchao.py:*" },
#     { message = "expected w to be *int*, got torch.", frame = "hqq/backends/torchao.py:*" },
# ]
# cause = """torch changed the input of _convert_weight_to_int4pack from int32 to packed uint8, and hqq passes the \
# wrong one. Releases of hqq that choose by torch's version read only its first three characters, so they mistake a \
# two-digit minor version for an old one."""
# fixed-in = "hqq"
# workaround = "Keep hqq's default backend: call prepare_for_inference without torchao_int4."
# ///
"""hqq's torchao_int4 backend hands torch's int4 packer a weight of the wrong dtype."""

import pytest
import torch
from hqq.backends.torchao import patch_hqq_to_aoint4
from hqq.core.quantize import BaseQuantizeConfig, HQQLinear


def test_convert_to_int4_backend(device, stand_in):
    if device == "cuda" and torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("torch's int4 kernel needs sm80 or newer")
    torch.manual_seed(0)
    config = BaseQuantizeConfig(nbits=4, group_size=64, quant_zero=False, quant_scale=False, axis=1)
    layer = HQQLinear(torch.nn.Linear(256, 128, bias=False), config, compute_dtype=torch.bfloat16, device=device)
    x = torch.randn(2, 256, dtype=torch.bfloat16, device=device)
    expected = layer(x)

    if not torch._C._dispatch_has_kernel_for_dispatch_key("aten::_convert_weight_to_int4pack", device.upper()):
        stand_in("the meta device, which checks dtypes and shapes only, replaces torch's int4 kernels")
        layer.device, x, expected = "meta", x.to("meta"), expected.to("meta")

    output = patch_hqq_to_aoint4(layer, None)(x)
    torch.testing.assert_close(output, expected, atol=0.05, rtol=0.05)
