# /// script
# dependencies = ["torch", "transformers>=4.35", "peft>=0.9"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/peft/issues/2131"
# kind = "mismatch"
# category = "mask-size"
# signatures = [
#     { message = "The expanded size of the tensor (*) must match", frame = "bloom/modeling_bloom.py:forward" },
#     "generate ignores the tuned prompt",
#     { message = "Cache only has 0 layers", frame = "peft/peft_model.py:prepare_inputs_for_generation" },
# ]
# cause = """\
# peft takes the empty cache that `generate` starts with for a filled one, so it lengthens the mask but never adds \
# the virtual tokens. BLOOM fails on the mask; Llama silently generates without the prompt."""
# fixed-in = "peft"
# ///
"""Generation with prompt tuning counts the virtual tokens in the mask but leaves them out of the input."""

import torch
from peft import PromptTuningConfig, get_peft_model


def check_generation(base, ids):
    model = get_peft_model(base, PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=4)).to(ids.device).eval()
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    scores = model.generate(**inputs, max_new_tokens=2, output_scores=True, return_dict_in_generate=True).scores
    assert torch.allclose(scores[0], model(**inputs).logits[:, -1], atol=1e-4), "generate ignores the tuned prompt"


def test_bloom(tiny_lm, tokens):
    check_generation(tiny_lm("bloom"), tokens(8))


def test_llama(tiny_lm, tokens):
    check_generation(tiny_lm(), tokens(8))
