# /// script
# dependencies = ["torch>=2.3", "transformers>=4.35", "peft>=0.6"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/peft/issues/1249"
# kind = "usage"
# category = "dtype"
# signatures = ["Attempting to unscale FP16 gradients"]
# cause = """\
# Trainable weights take the dtype of an fp16 base model, and the gradient scaler needs them in fp32. Newer peft \
# releases cast the adapters, but not `modules_to_save`."""
# workaround = "Cast every parameter that requires gradients to fp32 before training."
# fixed-in = "peft"
# ///
"""LoRA on an fp16 model leaves trainable weights in fp16, which mixed-precision training refuses."""

import pytest
import torch
from peft import LoraConfig, get_peft_model


def with_lora(tiny_lm, **options):
    return get_peft_model(tiny_lm(dtype=torch.float16), LoraConfig(target_modules=["q_proj", "v_proj"], **options))


def check_training_step(model, ids, device):
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    before = torch.nn.utils.parameters_to_vector(weights)
    scaler = torch.amp.GradScaler(device, init_scale=128.0)
    with torch.autocast(device, torch.float16):
        loss = model(input_ids=ids, labels=ids).loss
    scaler.scale(loss).backward()
    scaler.step(torch.optim.SGD(weights, lr=0.1))
    assert not torch.equal(torch.nn.utils.parameters_to_vector(weights), before)


def test_adapter(tiny_lm, tokens, device):
    check_training_step(with_lora(tiny_lm), tokens(8), device)


def test_modules_to_save(tiny_lm, tokens, device):
    check_training_step(with_lora(tiny_lm, modules_to_save=["lm_head"]), tokens(8), device)


@pytest.mark.workaround
def test_with_fp32_trainable_weights(tiny_lm, tokens, device):
    model = with_lora(tiny_lm, modules_to_save=["lm_head"])
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data = weight.data.float()
    check_training_step(model, tokens(8), device)
