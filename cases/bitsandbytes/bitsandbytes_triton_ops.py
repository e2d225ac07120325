# /// script
# dependencies = ["torch>=2.4", "bitsandbytes>=0.43"]
#
# [tool.gpumatrix]
# report = "https://github.com/bitsandbytes-foundation/bitsandbytes/issues/1492"
# kind = "mismatch"
# category = "api"
# signatures = ["No module named 'triton.ops'"]
# cause = """\
# bitsandbytes imports triton.ops, which the triton that comes with newer torch no longer has. peft, transformers \
# and diffusers import bitsandbytes wherever it is installed."""
# fixed-in = "bitsandbytes"
# ///
"""bitsandbytes does not import beside a triton without triton.ops."""

from types import SimpleNamespace

from triton.runtime import driver


def test_import(device, stand_in):
    if device == "cpu":
        # Some tritons ask their driver for a timer as soon as a kernel is defined, and stop there without a GPU.
        stand_in("an idle object replaces triton's GPU driver")
        driver.set_active(SimpleNamespace(get_benchmarker=lambda: None))

    from bitsandbytes.nn import Linear4bit

    assert Linear4bit(64, 32).weight.shape == (32, 64)
