# /// script
# dependencies = ["torch>=2.4", "torchao>=0.5,<0.10"]
#
# [tool.gpumatrix]
# report = "https://github.com/pytorch/ao/issues/876"
# kind = "usage"
# category = "dtype"
# signatures = ["Expected Tensor argument scales to have dtype torch.bfloat16, but got"]
# cause = "torch's int4 kernel takes only bf16 scales, and torchao derives the scales from the model's weights."
# workaround = "Cast the model to bf16 before quantising it."
# ///
"""torchao's int4 weights cannot be made from an fp32 or fp16 model.

Later releases leave the check to the CUDA kernel, so the meta device could not give a verdict on them.
"""

import pytest
import torch
from torchao.dtypes import AffineQuantizedTensor
from torchao.quantization import int4_weight_only, quantize_


@pytest.mark.parametrize("dtype", ["float32", "float16", pytest.param("bfloat16", marks=pytest.mark.workaround)])
def test_quantize(int4_model, dtype):
    model = int4_model(getattr(torch, dtype))
    quantize_(model, int4_weight_only())
    assert isinstance(model[0].weight, AffineQuantizedTensor)
