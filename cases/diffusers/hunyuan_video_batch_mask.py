# /// script
# dependencies = ["torch", "diffusers>=0.32"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/diffusers/issues/10453"
# kind = "bug"
# category = "mask-size"
# signatures = [
#     { message = "The expanded size of the tensor (*) must match", frame = "transformer_hunyuan_video.py:__call__" },
#     { message = "The size of tensor a (*) must match", frame = "transformer_hunyuan_video.py:__call__" },
# ]
# cause = "HunyuanVideo's attention mask has no axis for the heads, so the batch is taken for them."
# fixed-in = "diffusers"
# workaround = "Generate one video at a time."
# ///
"""HunyuanVideo's attention mask fits only a batch of one."""

import pytest


def test_two_videos(hunyuan_video):
    assert hunyuan_video(6, 6).shape == (2, 4, 1, 4, 4)


@pytest.mark.workaround
def test_one_video(hunyuan_video):
    assert hunyuan_video(6).shape == (1, 4, 1, 4, 4)
