# /// script
# # Earlier hqq has another fault when it decodes, since its cache positions are int32.
# dependencies = ["torch", "hqq>=0.2.0", "transformers>=4.41"]
#
# [tool.gpumatrix]
# report = "https://github.com/dropbox/hqq/issues/103"
# kind = "usage"
# category = "mask-size"
# signatures = [
#     { message = "The size of tensor a (*) must match the size of", frame = "hqq/utils/generation_hf.py:prefill" },
#     { message = "index * is out of bounds for dimension", frame = "hqq/utils/generation_hf.py:prefill" },
#     { message = "device-side assert triggered", frame = "hqq/utils/generation_hf.py:prefill" },
# ]
# cause = "HFGenerator sizes its static cache from max_new_tokens alone, so a longer prompt does not fit in it."
# workaround = """Give HFGenerator a cache_size above the prompt's length plus max_new_tokens, or use \
# model.generate."""
# ///
"""hqq's HFGenerator makes a cache of 32 positions for 10 new tokens, whatever the length of the prompt."""

import pytest
import torch
from hqq.utils.generation_hf import HFGenerator
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast


@pytest.fixture
def continue_40_tokens(tiny_lm, device, monkeypatch):
    if device == "cpu":
        monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)  # hqq calls it on any device
    words = Tokenizer(models.WordLevel({str(number): number for number in range(128)}, unk_token="1"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    names = ["input_ids", "attention_mask"]
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, pad_token="0", model_input_names=names)

    def generate(**options):
        generator = HFGenerator(tiny_lm(), tokenizer, max_new_tokens=10, **options)
        result = generator.generate("7 " * 40, use_chat_template=False, verbose=False)
        assert len(result["input_tokens"]) == 40
        return result["output_tokens"]

    return generate


@pytest.mark.workaround  # first, since on a GPU the overflow can spoil the whole process
def test_explicit_cache_size(continue_40_tokens):
    assert len(continue_40_tokens(cache_size=64)) >= 9  # hqq leaves out the last token


def test_long_prompt(continue_40_tokens):
    assert len(continue_40_tokens()) >= 9
