# /// script
# dependencies = ["torch", "transformers>=4.35", "peft>=0.6"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/trl/pull/4820"
# kind = "mismatch"
# category = "api"
# signatures = ["cannot import name 'HybridCache' from 'transformers"]
# cause = """\
# peft imports `HybridCache` as it loads, and transformers has removed that class. Whatever imports peft, such as \
# trl, diffusers or `Trainer`, fails with it."""
# fixed-in = "peft"
# ///
"""peft cannot be imported beside a transformers that has no `HybridCache`."""


def test_import_and_adapt(tiny_lm, tokens):
    import peft

    model = peft.get_peft_model(tiny_lm(), peft.LoraConfig(target_modules=["q_proj"]))
    assert model(input_ids=tokens(8)).logits.isfinite().all()
