# /// script
# dependencies = ["torch", "transformers>=4.35", "peft>=0.6"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/peft/pull/2096"
# kind = "mismatch"
# category = "api"
# signatures = [
#     { message = "'tuple' object has no attribute 'get_usable_length'", frame = "peft/peft_model.py:forward" },
#     { message = "'tuple' object has no attribute 'update'", frame = "peft/peft_model.py:forward" },
#     { message = "'tuple' object has no attribute 'get_seq_length'", frame = "peft/peft_model.py:forward" },
# ]
# cause = """\
# peft hands the learned prefix to the model as a tuple of tensors, where transformers expects a `Cache` object."""
# fixed-in = "peft"
# ///
"""Prefix tuning passes its prefix in a cache format that transformers has dropped."""

from peft import PrefixTuningConfig, get_peft_model


def test_training_step(tiny_lm, tokens):
    config = PrefixTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=4)
    ids = tokens(8)
    model = get_peft_model(tiny_lm(use_cache=False), config).to(ids.device).train()
    model(input_ids=ids, attention_mask=ids.new_ones(ids.shape), labels=ids).loss.backward()
    assert model.prompt_encoder["default"].embedding.weight.grad.any()
