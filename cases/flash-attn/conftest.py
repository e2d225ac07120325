"""Fixtures that run flash-attn's own Python code, with stand-ins for no more than its kernels."""

import contextlib
import importlib
import importlib.machinery
import importlib.util
import sys

import pytest
from packaging.version import Version


@pytest.fixture
def flash_attn(stand_in, monkeypatch):
    """The real package, importable even where it was installed without its extension."""
    if importlib.util.find_spec("flash_attn_2_cuda") is None:
        stand_in("an empty module replaces flash-attn's extension")
        empty = importlib.util.module_from_spec(importlib.machinery.ModuleSpec("flash_attn_2_cuda", None))
        monkeypatch.setitem(sys.modules, empty.__name__, empty)
    return importlib.import_module("flash_attn")


@pytest.fixture
def attention_kernels(flash_attn, device, stand_in, monkeypatch):
    """Lets flash-attn's forward passes run on a CPU, as long as they ask for plain, unmasked attention."""
    if device == "cuda":
        return
    stand_in("SDPA replaces flash-attn's forward kernels")
    import torch

    def attend(q, k, v):
        heads_first = (x.float().transpose(-3, -2) for x in (q, k, v))
        return torch.nn.functional.scaled_dot_product_attention(*heads_first).transpose(-3, -2).to(q.dtype).contiguous()

    def results(out, q, k, v):
        inputs = (q, k, v, out) if Version(flash_attn.__version__) < Version("2.7") else ()
        return (out, *inputs, torch.empty(0), torch.empty(0), torch.empty(0))

    def fwd(q, k, v, *_):
        return results(attend(q, k, v), q, k, v)

    def varlen_fwd(q, k, v, _out, q_ends, k_ends, *_):
        q_sizes, k_sizes = q_ends.diff().tolist(), k_ends.diff().tolist()
        return results(torch.cat(list(map(attend, q.split(q_sizes), k.split(k_sizes), v.split(k_sizes)))), q, k, v)

    interface = flash_attn.flash_attn_interface
    extension = getattr(interface, "flash_attn_gpu", None) or interface.flash_attn_cuda
    monkeypatch.setattr(extension, "fwd", fwd, raising=False)
    monkeypatch.setattr(extension, "varlen_fwd", varlen_fwd, raising=False)
    for operator in (interface._flash_attn_forward, interface._flash_attn_varlen_forward):
        if hasattr(operator, "register_kernel"):  # a custom operator, which flash-attn registers for CUDA alone
            operator.register_kernel("cpu")(operator._init_fn)


@pytest.fixture
def rotary(flash_attn, device, stand_in, monkeypatch):
    """`flash_attn.layers.rotary`. On a CPU its checks and its launch run, and only the Triton kernel is replaced."""
    import torch

    layers = importlib.import_module("flash_attn.layers.rotary")
    if device == "cuda":
        return layers
    stand_in("torch operations replace flash-attn's rotary kernel")

    class Kernel:
        def __getitem__(self, grid):
            return lambda out, x, cos, sin, *_, **__: out.copy_(layers.apply_rotary_emb_torch(x, cos, sin))

    monkeypatch.setattr("flash_attn.ops.triton.rotary.rotary_kernel", Kernel())
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)  # the launch selects a GPU first
    if hasattr(torch.library, "wrap_triton"):  # it takes real kernels only; a torch without it stays without
        monkeypatch.setattr(torch.library, "wrap_triton", lambda kernel: kernel)
    return layers
