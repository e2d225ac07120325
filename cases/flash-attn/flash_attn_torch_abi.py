# /// script
# dependencies = ["torch>=2.1"]
#
# [tool.gpumatrix]
# report = "https://github.com/Dao-AILab/flash-attention/issues/822"
# kind = "mismatch"
# category = "abi"
# optional-dependencies = ["flash-attn"]
# builds-extension = true
# signatures = [
#     "FlashAttention only support* fp16 and bf16 data type",
#     "flash_attn_2_cuda*.so: undefined symbol",
#     "stand-in extension misread the dtype",
# ]
# cause = """The inputs are in half precision, but flash-attn was built for another torch. Its extension reads a \
# tensor's dtype from where that torch kept it, and the place moved between 2.2 and 2.3."""
# workaround = """Install the flash-attn wheel whose name has your torch release, or rebuild it with \
# FLASH_ATTENTION_FORCE_BUILD=TRUE and no wheel cache. That it imports is no proof that it fits."""
# ///
"""An extension built for one torch can load under another and then misread every tensor's dtype."""

import ctypes
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys

import pytest
import torch

# The check with which flash-attn's kernels begin. It needs only c10's inline code, so it compiles in seconds.
SOURCE = """
#include <c10/core/TensorImpl.h>

extern "C" bool is_half_precision(const c10::TensorImpl* tensor) {
    const auto dtype = tensor->dtype();
    return dtype == c10::ScalarType::Half || dtype == c10::ScalarType::BFloat16;
}
"""


def build_extension(folder):
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    if not shutil.which(compiler[0]):
        pytest.skip("needs a C++ compiler, or a GPU and flash-attn")
    where = "import importlib.util; print(importlib.util.find_spec('torch').submodule_search_locations[0])"
    builder = os.environ.get("GPUMATRIX_BUILD_PYTHON", sys.executable)
    built_for = subprocess.check_output([builder, "-c", where], text=True).strip()
    (folder / "check.cpp").write_text(SOURCE)
    flags = ["-O1", "-shared", "-fPIC", f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
    for standard in ("c++17", "c++20"):  # torch's newest headers need the second
        command = [*compiler, f"-std={standard}", *flags, f"-I{built_for}/include", "check.cpp", "-o", "check.so"]
        command += [f"-L{built_for}/lib", "-lc10"]  # no rpath: the library that is loaded already answers
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode == 0:
            break
    else:
        pytest.skip(f"this compiler cannot build against torch's headers: {done.stderr[-300:]}")
    check = ctypes.CDLL(str(folder / "check.so")).is_half_precision
    check.argtypes, check.restype = [ctypes.c_void_p], ctypes.c_bool
    return lambda tensor: check(tensor._cdata)


def test_half_precision_is_accepted(device, stand_in, tmp_path):
    halves = [torch.ones(1, 8, 2, 64, dtype=dtype, device=device) for dtype in (torch.float16, torch.bfloat16)]
    if device == "cuda" and importlib.util.find_spec("flash_attn"):
        if torch.cuda.get_device_capability() < (8, 0):
            pytest.skip("FlashAttention 2 needs sm_80 or newer")
        from flash_attn import flash_attn_func

        for ones in halves:
            torch.testing.assert_close(flash_attn_func(ones, ones, ones), ones)
        return
    stand_in("a small extension that checks a dtype replaces flash-attn's")
    is_half_precision = build_extension(tmp_path)
    assert all(map(is_half_precision, halves)), "stand-in extension misread the dtype: it refused fp16 or bf16"
    assert not is_half_precision(halves[0].float()), "stand-in extension misread the dtype: it accepted fp32"
