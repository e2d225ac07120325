# /// script
# dependencies = ["torch", "transformers>=4.35", "peft"]
#
# [tool.gpumatrix]
# report = "https://github.com/Dao-AILab/flash-attention/issues/822"
# kind = "bug"
# category = "dtype"
# optional-dependencies = ["flash-attn"]
# signatures = [
#     "FlashAttention only support* fp16 and bf16 data type",
#     "stand-in kernel needs a half-precision query",
# ]
# cause = """peft keeps norms and embeddings in fp32 for k-bit training, so the query reaches attention in fp32, and \
# transformers does not always cast it back before the kernel. The report's own form, DataParallel over several GPUs, \
# is not measured here."""
# fixed-in = "transformers"
# workaround = """Cast the fp32 norms and embeddings back to half precision, or use attn_implementation="sdpa". \
# On several GPUs, use DistributedDataParallel in place of DataParallel."""
# ///
"""LoRA training with fp32 norms and embeddings sends an fp32 query to FlashAttention."""

import torch
from peft import LoraConfig, get_peft_model, prepare_model_for_kbit_training


def test_lora_training_step(flash_attention, tiny_lm, tokens, device):
    model = tiny_lm(dtype=torch.bfloat16, attention="flash_attention_2")
    model = prepare_model_for_kbit_training(model, use_gradient_checkpointing=False)
    for module in model.modules():
        if isinstance(module, torch.nn.Linear):
            module.bfloat16()  # peft leaves quantized layers alone, and they compute in half precision
    model = get_peft_model(model, LoraConfig(r=4, target_modules=["q_proj", "v_proj"])).train()

    ids = tokens(8)
    with torch.autocast(device, dtype=torch.bfloat16):
        loss = model(input_ids=ids, labels=ids, use_cache=False).loss
    loss.backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.requires_grad)
