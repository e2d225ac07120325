# /// script
# dependencies = ["torch", "transformers>=4.38"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/issues/32911"
# kind = "bug"
# category = "mask-size"
# signatures = [
#     { message = "The size of tensor a (*) must match", frame = ":_prepare_4d_*_mask_with_cache_position" },
#     { message = "The size of tensor a (*) must match", frame = ":_update_causal_mask" },
#     { message = "index * is out of bounds for dimension", frame = "transformers/cache_utils.py:update" },
# ]
# cause = """\
# `generate` leaves a prompt given as `inputs_embeds` out when it sizes a static cache, so the prompt does not fit."""
# workaround = "Use the default dynamic cache, or pass `input_ids`."
# fixed-in = "transformers"
# ///
"""`generate` makes a static cache with no room for a prompt that is given as embeddings."""

import pytest
import torch


def check_generation(model, ids, **options):
    common = {"attention_mask": torch.ones_like(ids), "max_new_tokens": 4}
    expected = model.generate(ids, **common)
    output = model.generate(inputs_embeds=model.get_input_embeddings()(ids), **common, **options)
    assert output[:, -4:].tolist() == expected[:, -4:].tolist()


def test_generate_from_embeddings(tiny_lm, tokens, monkeypatch):
    monkeypatch.setattr("torch._dynamo.config.disable", True)  # on a GPU, a static cache turns compilation on
    check_generation(tiny_lm(), tokens(12), cache_implementation="static")


@pytest.mark.workaround
def test_with_a_dynamic_cache(tiny_lm, tokens):
    check_generation(tiny_lm(), tokens(12))
