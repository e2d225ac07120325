# /// script
# dependencies = ["torch>=2.4", "diffusers>=0.33"]
#
# [tool.gpumatrix]
# report = "https://github.com/vladmandic/sdnext/issues/4878"
# kind = "mismatch"
# category = "api"
# signatures = ["infer_schema(func): Parameter q has unsupported type torch.Tensor"]
# cause = """\
# diffusers registers a FlashAttention 3 operator on import, with type annotations that are strings. This torch \
# cannot read those."""
# fixed-in = "torch"
# ///
"""No diffusers model imports on a torch that cannot infer a schema from postponed annotations."""


def test_import():
    from diffusers import AutoencoderKL

    assert AutoencoderKL().config.latent_channels == 4
