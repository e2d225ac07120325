# /// script
# dependencies = ["torch", "transformers>=4.35"]
#
# [tool.gpumatrix]
# report = "https://github.com/ML-GSAI/LLaDA/issues/130"
# kind = "usage"
# category = "api"
# signatures = ["object has no attribute 'all_tied_weights_keys'"]
# cause = "Loading now needs an attribute that `post_init` sets, and many models with their own code never call it."
# workaround = "End the model's `__init__` with `self.post_init()`."
# ///
"""A custom model that does not call `post_init` cannot be loaded."""

import pytest
import torch
from transformers import PretrainedConfig, PreTrainedModel


class Custom(PreTrainedModel):
    config_class = PretrainedConfig

    def __init__(self, config):
        super().__init__(config)
        self.projection = torch.nn.Linear(4, 4)


class CustomWithPostInit(Custom):
    def __init__(self, config):
        super().__init__(config)
        self.post_init()


def check_round_trip(model_class, folder, device):
    saved = model_class(PretrainedConfig()).to(device)
    saved.save_pretrained(folder)
    torch.testing.assert_close(model_class.from_pretrained(folder).to(device).state_dict(), saved.state_dict())


def test_from_pretrained(tmp_path, device):
    check_round_trip(Custom, tmp_path, device)


@pytest.mark.workaround
def test_with_post_init(tmp_path, device):
    check_round_trip(CustomWithPostInit, tmp_path, device)
