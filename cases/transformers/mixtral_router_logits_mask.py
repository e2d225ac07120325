# /// script
# dependencies = ["torch", "transformers>=4.36"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/issues/30731"
# kind = "bug"
# category = "mask-size"
# signatures = [{ message = "The size of tensor a (*) must match", frame = ":load_balancing_loss_func" }]
# cause = """\
# With `output_router_logits` on, as fine-tuning leaves it, the load-balancing loss lays the mask of the whole \
# sequence over the router logits of the new tokens alone."""
# workaround = "Set `model.config.output_router_logits = False` for inference."
# ///
"""Mixtral cannot continue from a cache while it reports its router logits."""

import pytest
import torch


def check_cached_step(model, ids):
    """Needs several sequences: with only one, some releases broadcast the mask and hide the fault."""
    mask = torch.ones_like(ids)
    cache = model(ids[:, :-1], attention_mask=mask[:, :-1], use_cache=True).past_key_values
    step = model(ids[:, -1:], attention_mask=mask, past_key_values=cache, use_cache=True).logits
    torch.testing.assert_close(step, model(ids).logits[:, -1:])


def test_cached_step(tiny_lm, tokens):
    check_cached_step(tiny_lm("mixtral", output_router_logits=True), tokens(8, batch=2))


def test_generate(tiny_lm, tokens):
    ids = tokens(8, batch=2)
    model = tiny_lm("mixtral", output_router_logits=True)
    assert model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=4).shape == (2, 12)


@pytest.mark.workaround
def test_without_router_logits(tiny_lm, tokens):
    check_cached_step(tiny_lm("mixtral", output_router_logits=False), tokens(8, batch=2))
