# /// script
# dependencies = ["torch", "diffusers>=0.32"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/diffusers/issues/10314"
# kind = "mismatch"
# category = "wrong-result"
# signatures = ["HunyuanVideo predicts NaN for a padded prompt"]
# cause = """\
# HunyuanVideo lets the padding of a prompt attend to nothing, for which this torch returns NaN. The video comes \
# out black. Upgrading either package cures it."""
# fixed-in = "diffusers"
# ///
"""HunyuanVideo turns a padded prompt into NaN, and so into a black video."""


def test_padded_prompt(hunyuan_video):
    assert hunyuan_video(3).isfinite().all(), "HunyuanVideo predicts NaN for a padded prompt"
