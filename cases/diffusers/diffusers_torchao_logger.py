# /// script
# dependencies = ["torch>=2.6", "diffusers>=0.33", "torchao>=0.10"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/diffusers/issues/13104"
# kind = "bug"
# category = "api"
# signatures = [
#     { message = "name 'logger' is not defined", frame = "diffusers/quantizers/torchao/torchao_quantizer.py:*" },
# ]
# cause = """\
# diffusers imports classes that torchao has removed, and the handler that should only warn uses a logger that \
# does not exist yet."""
# fixed-in = "diffusers"
# workaround = "Uninstall torchao, or install torchao<0.16."
# ///
"""With a newer torchao installed, used or not, no diffusers model imports."""


def test_import():
    from diffusers import AutoencoderKL

    assert AutoencoderKL().config.latent_channels == 4
