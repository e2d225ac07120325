# /// script
# dependencies = ["torch", "transformers>=4.35"]
#
# [tool.gpumatrix]
# report = "https://github.com/hiyouga/LlamaFactory/issues/8397"
# kind = "mismatch"
# category = "api"
# signatures = [
#     { message = "argument of type 'NoneType' is not iterable", frame = "transformers/modeling_utils.py:post_init" },
# ]
# cause = """\
# Building a model checks its tensor-parallel plan against a table that transformers leaves unset when torch is too \
# old for tensor parallelism."""
# fixed-in = "transformers"
# ///
"""A model with a tensor-parallel plan cannot be built on an older torch, even for one device."""


def test_build_and_run(tiny_lm, tokens):
    assert tiny_lm()(tokens(8)).logits.isfinite().all()
