# /// script
# dependencies = ["torch"]
#
# [tool.gpumatrix]
# report = "https://github.com/meta-pytorch/gpt-fast/issues/58"
# kind = "mismatch"
# category = "int4-pack"
# signatures = ["has no attribute '_convert_weight_to_int4pack'"]
# cause = "The int4 quantiser calls an operator that this torch does not have yet."
# fixed-in = "torch"
# ///
"""Code that packs int4 weights, as gpt-fast does, finds no such operator in an older torch."""

import torch


def test_pack(device, stand_in):
    if device == "cpu" or torch.cuda.get_device_capability() < (8, 0):
        stand_in("the meta device replaces the CUDA int4 kernel")
        device = "meta"
    # The input became two codes to a byte in 2.5.
    columns, dtype = (128, torch.uint8) if torch.__version__ >= (2, 5) else (256, torch.int32)
    packed = torch.ops.aten._convert_weight_to_int4pack(torch.ones(64, columns, dtype=dtype, device=device), 8)
    assert packed.numel() * packed.element_size() == 64 * 256 // 2
