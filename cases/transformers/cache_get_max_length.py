# /// script
# dependencies = ["torch", "transformers>=4.36"]
#
# [tool.gpumatrix]
# report = "https://github.com/InternLM/InternLM/issues/832"
# kind = "usage"
# category = "api"
# signatures = [
#     "'DynamicCache' object has no attribute 'get_max_length'",
#     "get_max_length gives * for a cache without a limit",
# ]
# cause = """\
# Models with their own code call `get_max_length` and expect None from a cache without a limit. The method was \
# removed, and later came back answering -1, which such code takes for a limit."""
# workaround = "Use a newer revision of the model's code, or set `max_cache_length = None` where it calls the method."
# ///
"""The cache no longer answers `get_max_length` as models with remote code expect."""

import torch
from transformers import DynamicCache


def test_get_max_length(device):
    cache = DynamicCache()
    states = torch.zeros(1, 4, 8, 16, device=device)
    cache.update(states, states, 0)
    limit = cache.get_max_length()
    # Such models crop their attention mask to any answer but None.
    assert limit is None, f"get_max_length gives {limit} for a cache without a limit"
