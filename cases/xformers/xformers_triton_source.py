# /// script
# dependencies = ["torch", "xformers>=0.0.23,<0.0.36", "triton"]
#
# [tool.gpumatrix]
# report = "https://github.com/facebookresearch/xformers/issues/1229"
# kind = "mismatch"
# category = "api"
# signatures = ["Cannot set attribute 'src' directly"]
# cause = """xformers rewrites the source of its Triton kernels by assigning to an attribute that newer Triton \
# releases protect."""
# fixed-in = "xformers"
# workaround = "Install the triton that your xformers' own torch pins, or set XFORMERS_FORCE_DISABLE_TRITON=1."
# ///
"""xformers cannot prepare its Triton kernels, which on a recent GPU it does while it is imported."""

import triton
from xformers.triton.vararg_kernel import VAR_ARGS_ARRAY, unroll_varargs


@triton.jit
def kernel(pointers: "VAR_ARGS_ARRAY"):
    pass


def test_kernel_is_unrolled():
    assert unroll_varargs(kernel, N=2).arg_names == ["pointers0", "pointers1"]
