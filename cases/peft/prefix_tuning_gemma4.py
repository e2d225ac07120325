# /// script
# dependencies = ["torch", "transformers>=5.5", "peft>=0.18"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/peft/pull/3205"
# kind = "bug"
# category = "other"
# signatures = [
#     { message = "Sizes of tensors must match except in dimension 2", frame = "gemma4/modeling_gemma4.py:forward" },
# ]
# cause = """\
# peft makes the prefix with one head size for all layers, but Gemma 4's full-attention layers have larger heads \
# than its sliding ones."""
# fixed-in = "peft"
# ///
"""Prefix tuning does not fit Gemma 4, whose layers differ in head size."""

from peft import PrefixTuningConfig, get_peft_model


def test_training_step(tiny_lm, tokens):
    base = tiny_lm("gemma4_text", layer_types=["sliding_attention", "full_attention"], vocab_size_per_layer_input=128)
    ids = tokens(8)
    model = get_peft_model(base, PrefixTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=4)).to(ids.device)
    model(input_ids=ids, attention_mask=ids.new_ones(ids.shape), labels=ids).loss.backward()
    assert model.prompt_encoder["default"].embedding.weight.grad.any()
