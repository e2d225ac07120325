# /// script
# # Later autoawq attends through flash-attn, and these releases do not import with a later transformers.
# dependencies = ["torch", "autoawq>=0.1.8,<0.2.7", "transformers>=4.36,<4.47"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/issues/28470"
# kind = "bug"
# category = "mask-size"
# signatures = [
#     { message = "The size of tensor a (*) must match", frame = "transformers/modeling_attn_mask_utils.py:to_4d" },
#     { message = "The expanded size of the tensor (*) must match", frame = "awq/modules/fused/cache.py:update_kv" },
# ]
# cause = """AutoAWQ's fused attention keeps its own position in the cache and does not reset it when a new sequence \
# starts, so the length that it reports no longer fits the attention mask, or its cache overflows."""
# fixed-in = "autoawq"
# workaround = "Load the model without fused modules: AwqConfig(do_fuse=False)."
# ///
"""With AWQ's fused attention, a forward pass leaves state behind that breaks the next generate."""

import torch
from awq.modules.fused import attn
from awq.modules.linear import WQLinear_GEMM
from transformers import AwqConfig
from transformers.integrations import fuse_awq_modules

PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj"]


def unpack_and_multiply(layer, x):
    columns = layer.qweight.unsqueeze(-1) >> torch.tensor([0, 16, 4, 20, 8, 24, 12, 28]) & 15  # AWQ's packing order
    return x @ (columns.flatten(1) * layer.scales.float())


def test_forward_then_generate(tiny_lm, tokens, device, stand_in, monkeypatch):
    if device == "cpu":
        stand_in("plain torch replaces AWQ's int4 matmul and decoding kernels")
        monkeypatch.setattr(WQLinear_GEMM, "forward", unpack_and_multiply)
        monkeypatch.setattr(attn, "FT_INSTALLED", False)  # selects autoawq's own fallback
        monkeypatch.setattr(AwqConfig, "post_init", lambda _: None)  # it insists on a GPU

    model = tiny_lm(dtype=torch.float16 if device == "cuda" else torch.float32, hidden_size=128, num_hidden_layers=1)
    for name in PROJECTIONS:
        layer = WQLinear_GEMM(w_bit=4, group_size=128, in_features=128, out_features=128, bias=False, dev=device)
        layer.qweight.random_()
        layer.scales.fill_(0.002)
        setattr(model.model.layers[0].self_attn, name, layer)
    sizes = {"hidden_size": 128, "num_attention_heads": 4, "num_key_value_heads": 4}
    attention_only = {"attention": PROJECTIONS, "mlp": [], "layernorm": [], "use_alibi": False, **sizes}
    model = fuse_awq_modules(model, AwqConfig(fuse_max_seq_len=128, modules_to_fuse=attention_only).to_dict())
    assert isinstance(model.model.layers[0].self_attn, attn.QuantAttentionFused)

    ids = tokens(8)
    with torch.no_grad():
        model(ids)
    assert model.generate(ids, max_new_tokens=30).shape == (1, 38)  # some releases survive a short run
