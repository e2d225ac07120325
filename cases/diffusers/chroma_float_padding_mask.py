# /// script
# dependencies = ["torch>=2.5", "diffusers>=0.34", "transformers"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/diffusers/issues/12116"
# kind = "bug"
# category = "wrong-result"
# signatures = ["the amount of padding changes Chroma's image"]
# cause = """\
# Chroma's pipeline casts the prompt's mask of ones and zeros to a float, which attention adds to its scores \
# instead of masking with it. Short prompts drown in their padding."""
# workaround = """\
# Call encode_prompt yourself and pass its masks to the pipeline as booleans. Early releases of the pipeline cast \
# those to floats too, so upgrade diffusers first."""
# ///
"""Chroma's pipeline does not mask the padding of a prompt."""

import pytest
import torch
from diffusers import ChromaPipeline, ChromaTransformer2DModel, FlowMatchEulerDiscreteScheduler
from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast, T5Config, T5EncoderModel


@pytest.fixture
def pipeline(device):
    torch.manual_seed(0)
    words = Tokenizer(models.WordLevel({"<pad>": 0, "cat": 1}, unk_token="<pad>"))
    return ChromaPipeline(
        scheduler=FlowMatchEulerDiscreteScheduler(),
        vae=None,
        tokenizer=PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>"),
        text_encoder=T5EncoderModel(T5Config(vocab_size=2, d_model=8, d_ff=8, num_layers=1, num_heads=1)).eval(),
        transformer=ChromaTransformer2DModel(
            in_channels=4,
            num_layers=1,
            num_single_layers=1,
            attention_head_dim=16,
            num_attention_heads=2,
            joint_attention_dim=8,
            axes_dims_rope=(4, 6, 6),
            approximator_hidden_dim=16,
            approximator_layers=1,
        ),
    ).to(device)


def denoise(pipeline, **prompt):
    options = {"height": 32, "width": 32, "num_inference_steps": 1, "guidance_scale": 1, "output_type": "latent"}
    return pipeline(**prompt, **options, generator=torch.Generator().manual_seed(0)).images


def assert_same(little, much):
    assert (little - much).norm() < 1e-3 * little.norm(), "the amount of padding changes Chroma's image"


def test_short_prompt(pipeline):
    assert_same(*(denoise(pipeline, prompt="cat", max_sequence_length=length) for length in (4, 64)))


@pytest.mark.workaround
def test_boolean_mask(pipeline):
    def image(length):
        text, _, mask, *_ = pipeline.encode_prompt("cat", do_classifier_free_guidance=False, max_sequence_length=length)
        return denoise(pipeline, prompt_embeds=text, prompt_attention_mask=mask.bool())

    assert_same(image(4), image(64))
