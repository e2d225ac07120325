# /// script
# # Later xformers has no attention of its own; see xformers_mslk_missing.
# dependencies = ["torch", "xformers<0.0.36", "diffusers>=0.22", "peft>=0.6", "transformers>=4.34"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/diffusers/issues/5368"
# kind = "bug"
# category = "dtype"
# signatures = [
#     { message = "Query/Key/Value should *all have the same dtype", frame = "diffusers/models/*" },
#     "Query/Key/Value should *all have the same dtype* query.dtype: torch.float32 key.dtype : torch.float16",
#     "Query/Key/Value should *all have the same dtype* query.dtype: torch.float32 key.dtype : torch.bfloat16",
# ]
# cause = """Under autocast, a LoRA layer casts its result back to the dtype of its input. In cross-attention the \
# query comes from an fp32 layer norm and the keys from fp16 text embeddings, so xformers gets both dtypes."""
# fixed-in = "peft"
# workaround = "Leave xformers' attention off; diffusers then uses torch's SDPA, which autocast covers."
# ///
"""Mixed-precision LoRA training sends xformers an fp32 query with fp16 keys and values."""

import torch
from diffusers.models.attention_processor import Attention, XFormersAttnProcessor
from peft import LoraConfig, inject_adapter_in_model


def test_cross_attention_with_lora(device, stand_in):
    half = torch.float16 if device == "cuda" or torch.__version__ >= "2.3" else torch.bfloat16  # older CPU autocast
    torch.manual_seed(0)
    attention = Attention(64, cross_attention_dim=32, heads=2, dim_head=32, processor=XFormersAttnProcessor())
    inject_adapter_in_model(LoraConfig(r=4, target_modules=["to_q", "to_k", "to_v"]), attention)
    for name, weight in attention.named_parameters():
        weight.data = weight.data.to(device, torch.float32 if "lora_" in name else half)
    image = torch.randn(1, 16, 64, device=device)  # fp32, as a layer norm leaves it under CUDA's autocast
    text = torch.randn(1, 8, 32, device=device).to(half)

    if device == "cpu":
        stand_in("xformers has no CPU kernel, so a pass covers its input check only")
    try:
        with torch.autocast(device, dtype=half):
            output = attention(image, encoder_hidden_states=text)
    except NotImplementedError as error:  # xformers looks for a kernel after it has accepted the inputs
        if device != "cpu" or "No operator found" not in str(error):
            raise
    else:
        assert output.isfinite().all()
