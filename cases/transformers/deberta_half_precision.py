# /// script
# dependencies = ["torch", "transformers>=4.35"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/issues/35332"
# kind = "bug"
# category = "dtype"
# signatures = [
#     { message = "converted to type * without overflow", frame = "deberta/modeling_deberta.py:forward" },
#     { message = "expected scalar type Float but found", frame = "deberta/modeling_deberta.py:forward" },
#     { message = "to have the same dtype", frame = "deberta/modeling_deberta.py:forward" },
# ]
# cause = """\
# DeBERTa keeps its query and value biases in fp32. In half precision they make the query fp32, which fits neither \
# the keys nor the value that masks the scores."""
# workaround = "Cast the whole model with `model.to(torch.bfloat16)` after loading it."
# ///
"""The first DeBERTa cannot run in half precision, because two of its biases stay in fp32."""

import pytest
import torch
from transformers import AutoModel, DebertaConfig


def deberta(dtype):
    torch.manual_seed(0)
    config = DebertaConfig(vocab_size=128, hidden_size=48, intermediate_size=128, num_hidden_layers=2)
    return AutoModel.from_config(config, torch_dtype=dtype).eval()


def test_bf16_weights(tokens, device):
    assert deberta(torch.bfloat16).to(device)(tokens(8)).last_hidden_state.isfinite().all()


def test_autocast(tokens, device):
    with torch.autocast(device, torch.bfloat16):
        assert deberta(torch.float32).to(device)(tokens(8)).last_hidden_state.isfinite().all()


@pytest.mark.workaround
def test_with_the_whole_model_cast(tokens, device):
    assert deberta(torch.bfloat16).to(device, torch.bfloat16)(tokens(8)).last_hidden_state.isfinite().all()
