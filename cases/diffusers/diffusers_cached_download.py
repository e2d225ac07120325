# /// script
# dependencies = ["diffusers", "huggingface-hub"]
#
# [tool.gpumatrix]
# report = "https://github.com/mit-han-lab/distrifuser/issues/24"
# kind = "mismatch"
# category = "api"
# signatures = [
#     { message = "cannot import name 'cached_download'", frame = "diffusers/utils/dynamic_modules_utils.py:*" },
# ]
# cause = "diffusers imports a function that huggingface_hub has removed, and sets no upper bound on it."
# fixed-in = "diffusers"
# workaround = "Install huggingface_hub<0.26."
# ///
"""An older diffusers does not import beside a newer huggingface_hub."""


def test_import():
    from diffusers import ConfigMixin

    assert callable(ConfigMixin.load_config)
