# /// script
# dependencies = ["torch", "torchvision"]
#
# [tool.gpumatrix]
# report = "https://github.com/vladmandic/sdnext/issues/3531"
# kind = "mismatch"
# category = "abi"
# signatures = [
#     "operator torchvision::nms does not exist",
#     "Couldn't load custom C++ ops",
#     { message = "dets must be a CUDA tensor", frame = "torchvision/ops/boxes.py:nms" },
# ]
# cause = """\
# torchvision's extension was built for another torch, so its operators are missing or reach the wrong kernel. \
# Often a later install, such as xformers, has replaced torch alone."""
# workaround = "Reinstall torch and torchvision in one command, from one index."
# ///
"""torchvision beside a torch that it was not built for cannot run its compiled operators."""

import torch


def test_nms(device):
    from torchvision.ops import nms

    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30]], device=device)
    assert nms(boxes, torch.tensor([0.5, 0.9, 0.7], device=device), iou_threshold=0.5).tolist() == [1, 2]
