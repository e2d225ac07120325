# /// script
# dependencies = ["torch>=2.6", "torchao>=0.10"]
#
# [tool.gpumatrix]
# report = "https://github.com/intel/torch-xpu-ops/issues/3124"
# kind = "usage"
# category = "int4-pack"
# signatures = ["ImportError: Requires mslk >=", "ImportError: Requires fbgemm-gpu-genai >="]
# cause = """\
# The default packing of Int4WeightOnlyConfig changed from torch's own kernel to one from mslk (earlier \
# fbgemm-gpu-genai), which torchao does not install."""
# workaround = """\
# Pass int4_packing_format='tile_packed_to_4d', or install the build of the named package that fits your torch."""
# ///
"""torchao's default int4 configuration needs a package that torchao does not depend on."""

import pytest
import torch
from torchao.quantization import Int4WeightOnlyConfig, quantize_
from torchao.utils import TorchAOBaseTensor


def test_default_config(int4_model):
    model = int4_model(torch.bfloat16)
    quantize_(model, Int4WeightOnlyConfig())
    assert isinstance(model[0].weight, TorchAOBaseTensor)


@pytest.mark.workaround
@pytest.mark.skipif(not hasattr(Int4WeightOnlyConfig, "int4_packing_format"), reason="this torchao has no such option")
def test_packing_of_torch(int4_model):
    model = int4_model(torch.bfloat16)
    quantize_(model, Int4WeightOnlyConfig(int4_packing_format="tile_packed_to_4d"))
    assert isinstance(model[0].weight, TorchAOBaseTensor)
