"""What the cases on torchao's int4 weights share."""

import pytest


@pytest.fixture
def int4_model(device, stand_in, monkeypatch):
    """Builds one linear layer, on a device where torch can pack int4 weights or at least check the call."""
    import torch

    if device == "cpu" or torch.cuda.get_device_capability() < (8, 0):
        stand_in("the meta device replaces an sm_80 GPU and its int4 kernel")
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: (8, 0))
        device = "meta"
    return lambda dtype: torch.nn.Sequential(torch.nn.Linear(1024, 64, device=device, dtype=dtype))
