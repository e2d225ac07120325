"""Helpers that cases share. Libraries are imported inside fixtures, since each case installs only its own."""

import importlib.machinery
import importlib.util
import sys

import pytest


def pytest_configure(config):
    if not config.pluginmanager.has_plugin("gpumatrix"):  # plain pytest
        config.pluginmanager.import_plugin("gpumatrix.worker.plugin")


@pytest.fixture
def tiny_lm(device):
    """Builds a seeded two-layer causal language model; keywords override its config."""
    import torch
    import transformers

    def build(model_type="llama", *, dtype=torch.float32, attention=None, **config):
        small = {
            "vocab_size": 128,
            "hidden_size": 64,
            "intermediate_size": 128,
            "num_hidden_layers": 2,
            "num_attention_heads": 4,
            "num_key_value_heads": 4,
            "max_position_embeddings": 128,
            "pad_token_id": 0,
            "eos_token_id": None,  # a random model must not stop generating early
        }
        options = {"attn_implementation": attention} if attention else {}
        torch.manual_seed(0)
        settings = transformers.AutoConfig.for_model(model_type, **{**small, **config})
        if transformers.__version__.startswith("4.35."):  # it has no attn_implementation yet, and no SDPA
            settings._flash_attn_2_enabled = {None: False, "eager": False, "flash_attention_2": True}[attention]
            options = {}
        return transformers.AutoModelForCausalLM.from_config(settings, torch_dtype=dtype, **options).to(device).eval()

    return build


@pytest.fixture
def tokens(device):
    """Makes a seeded batch of token ids for `tiny_lm`."""
    import torch

    def make(length, batch=1):
        return torch.randint(3, 128, (batch, length), generator=torch.Generator().manual_seed(1)).to(device)

    return make


@pytest.fixture
def flash_attention(device, stand_in, monkeypatch):
    """Lets `tiny_lm(attention="flash_attention_2")` run transformers' FlashAttention code on any machine.

    Without a GPU or without flash-attn, a stand-in takes the kernel's place. Its two errors, for signatures, are
    "stand-in kernel needs a half-precision query" and "stand-in kernel got mixed dtypes".
    """
    if device == "cuda" and importlib.util.find_spec("flash_attn"):
        return
    stand_in("a dtype check and SDPA replace the FlashAttention kernel")
    from transformers import modeling_utils

    kernels = {"flash_attn_func": _attend, "flash_attn_varlen_func": _attend_packed}
    padding = {"index_first_axis": lambda rows, indices: rows[indices], "pad_input": _pad, "unpad_input": _unpad}
    for name, contents in {
        "flash_attn": {**kernels, "flash_attn_with_kvcache": None},
        "flash_attn.bert_padding": padding,
        "flash_attn.layers.rotary": {"apply_rotary_emb": None},
    }.items():
        module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None))
        vars(module).update(contents)
        monkeypatch.setitem(sys.modules, name, module)

    # Modules that are already loaded hold their own copies of the checks, and have skipped their guarded imports.
    answers = {
        "is_flash_attn_2_available": lambda *_, **__: True,
        "is_flash_attn_3_available": lambda *_, **__: False,
        "is_flash_attn_4_available": lambda *_, **__: False,
        "is_flash_attn_greater_or_equal": lambda *_: True,
        "is_flash_attn_greater_or_equal_2_10": lambda: True,
        "_use_top_left_mask": False,
    }
    for name, module in list(sys.modules.items()):
        if name.startswith("transformers."):
            for key in answers.keys() & vars(module).keys():
                monkeypatch.setattr(module, key, answers[key])
            if name.startswith("transformers.models.") and "is_flash_attn_2_available" in vars(module):
                for key, value in {**kernels, **padding, "_flash_supports_window_size": True}.items():
                    monkeypatch.setitem(vars(module), key, value)
    if "transformers.modeling_flash_attention_utils" in sys.modules:
        importlib.reload(sys.modules["transformers.modeling_flash_attention_utils"])
    for check in {"_flash_attn_2_can_dispatch", "_flash_attn_can_dispatch"} & vars(
        modeling_utils.PreTrainedModel
    ).keys():
        monkeypatch.setattr(modeling_utils.PreTrainedModel, check, lambda *_, **__: True)  # they refuse the CPU
    if hasattr(modeling_utils, "FLASH_ATTENTION_COMPATIBILITY_MATRIX"):  # or it would fetch a kernel from the Hub
        checks = modeling_utils.FLASH_ATTENTION_COMPATIBILITY_MATRIX[2]
        monkeypatch.setitem(checks, "general_availability_check", answers["is_flash_attn_2_available"])


# The stand-in for flash-attn. transformers reads these signatures to learn what the kernel supports.


def _attend(q, k, v, dropout_p=0.0, softmax_scale=None, causal=False, window_size=(-1, -1), deterministic=False):
    """Attention over (batch, length, heads, size), with masks aligned to the last key as in flash-attn."""
    import torch

    dtypes = f"q is {q.dtype}, k is {k.dtype}, v is {v.dtype}"
    if q.dtype not in (torch.float16, torch.bfloat16):
        raise RuntimeError(f"stand-in kernel needs a half-precision query: {dtypes}")
    if not q.dtype == k.dtype == v.dtype:
        raise RuntimeError(f"stand-in kernel got mixed dtypes: {dtypes}")

    queries, keys = q.shape[1], k.shape[1]
    left, right = window_size[0], 0 if causal else window_size[1]
    visible = torch.ones(queries, keys, dtype=torch.bool, device=q.device)
    if left >= 0:
        visible = visible.triu(keys - queries - left)
    if right >= 0:
        visible = visible.tril(keys - queries + right)
    inputs = [x.float().repeat_interleave(q.shape[2] // x.shape[2], dim=2).transpose(1, 2) for x in (q, k, v)]
    with torch.autocast(q.device.type, enabled=False):
        output = torch.nn.functional.scaled_dot_product_attention(*inputs, visible, dropout_p, scale=softmax_scale)
    return output.transpose(1, 2).to(q.dtype).contiguous()


def _attend_packed(
    q,
    k,
    v,
    cu_seqlens_q,
    cu_seqlens_k,
    max_seqlen_q,
    max_seqlen_k,
    dropout_p=0.0,
    softmax_scale=None,
    causal=False,
    window_size=(-1, -1),
    deterministic=False,
):
    """The same for sequences that lie end to end in (tokens, heads, size)."""
    import torch

    q_ends, k_ends = cu_seqlens_q.tolist(), cu_seqlens_k.tolist()
    outputs = [
        _attend(q[None, a:b], k[None, c:d], v[None, c:d], dropout_p, softmax_scale, causal, window_size)[0]
        for a, b, c, d in zip(q_ends, q_ends[1:], k_ends, k_ends[1:])
    ]
    return torch.cat(outputs)


def _unpad(states, mask, unused_mask=None):
    import torch

    lengths = mask.sum(dim=1)
    indices = mask.flatten().nonzero().flatten()
    ends = torch.nn.functional.pad(lengths.cumsum(0), (1, 0)).int()
    return states.flatten(0, 1)[indices], indices, ends, int(lengths.max())


def _pad(rows, indices, batch, length):
    padded = rows.new_zeros(batch * length, *rows.shape[1:])
    padded[indices] = rows
    return padded.unflatten(0, (batch, length))
