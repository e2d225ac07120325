# /// script
# dependencies = ["torch"]
#
# [tool.gpumatrix]
# kind = "health"
# category = "abi"
# ///
"""torch loads its native libraries, and a small network gives on the device what it gives in fp64 on the CPU."""

import copy

import pytest


@pytest.fixture
def networks(device):
    """The network on the device and its fp64 twin, each with its output for the same images."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 8, 3), nn.GroupNorm(2, 8), nn.GELU(), nn.Flatten(), nn.Linear(288, 16))
    twin, images = copy.deepcopy(network).double(), torch.randn(4, 3, 8, 8)
    return network.to(device), network(images.to(device)), twin, twin(images.double())


def test_import(device):
    import torch

    assert torch.arange(4, device=device).sum().item() == 6


def test_forward(networks, assert_matches):
    _, actual, _, expected = networks
    assert_matches(actual, expected, actual.dtype)


def test_backward(networks, assert_matches):
    network, actual, twin, expected = networks
    actual.square().sum().backward()
    expected.square().sum().backward()
    for ours, theirs in zip(network.parameters(), twin.parameters()):
        assert_matches(ours.grad, theirs.grad, actual.dtype)
