# /// script
# dependencies = ["torch", "transformers>=4.35"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/issues/48892"
# kind = "usage"
# category = "wrong-result"
# signatures = ["from_pretrained lost a non-persistent buffer"]
# cause = """\
# `from_pretrained` builds the model on the meta device and gives non-persistent buffers empty memory. Custom code \
# that fills them only in `__init__`, such as rotary frequencies, silently computes with garbage."""
# workaround = "Fill the buffers again in the model's `_init_weights`."
# ///
"""A custom model's non-persistent buffers hold garbage after `from_pretrained`."""

import pytest
import torch
from transformers import PretrainedConfig, PreTrainedModel


def frequencies():
    return torch.logspace(0, -4, 32)


class Rotary(PreTrainedModel):
    config_class = PretrainedConfig

    def __init__(self, config):
        super().__init__(config)
        self.projection = torch.nn.Linear(4, 4)
        self.register_buffer("frequencies", frequencies(), persistent=False)
        self.post_init()


class RefilledRotary(Rotary):
    def _init_weights(self, module):
        if module is self:
            self.frequencies.copy_(frequencies())


def check_round_trip(model_class, folder, device):
    saved = model_class(PretrainedConfig())  # kept alive, or the empty buffer might reuse its memory and look right
    saved.save_pretrained(folder)
    loaded = model_class.from_pretrained(folder).to(device)
    assert torch.equal(loaded.frequencies.cpu(), saved.frequencies), "from_pretrained lost a non-persistent buffer"


def test_buffer_filled_in_init(tmp_path, device):
    check_round_trip(Rotary, tmp_path, device)


@pytest.mark.workaround
def test_buffer_filled_in_init_weights(tmp_path, device):
    check_round_trip(RefilledRotary, tmp_path, device)
