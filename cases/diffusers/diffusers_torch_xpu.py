# /// script
# dependencies = ["torch", "diffusers>=0.33"]
#
# [tool.gpumatrix]
# report = "https://github.com/hustvl/DiffusionDrive/issues/92"
# kind = "mismatch"
# category = "api"
# signatures = [{ message = "module 'torch' has no attribute 'xpu'", frame = "diffusers/utils/torch_utils.py:*" }]
# cause = "diffusers looks up torch's support for Intel GPUs on import, whatever the hardware. This torch has none yet."
# fixed-in = "torch"
# ///
"""diffusers does not import on a torch without torch.xpu."""


def test_import():
    from diffusers import DDIMScheduler

    assert len(DDIMScheduler().timesteps) == 1000
