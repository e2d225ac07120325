"""What the GPU-only cases share: a choice of SDPA's backend, and comparisons with an fp32 reference."""

import pytest

# Relative error of a whole tensor. Rounding to bf16 stays below 0.01; a wrong mask, scale or layout is far above.
LIMIT = 0.03


@pytest.fixture
def sdpa():
    """SDPA over (batch, length, heads, size) on one backend: "flash", "efficient" or "math". It never falls back."""
    import torch

    def only(backend):
        if torch.__version__ < (2, 3):
            return torch.backends.cuda.sdp_kernel(
                enable_flash=backend == "flash",
                enable_mem_efficient=backend == "efficient",
                enable_math=backend == "math",
            )
        from torch.nn.attention import SDPBackend, sdpa_kernel

        names = {"flash": "FLASH_ATTENTION", "efficient": "EFFICIENT_ATTENTION", "math": "MATH"}
        return sdpa_kernel(getattr(SDPBackend, names[backend]))

    def attend(backend, q, k, v, **options):
        with only(backend):
            heads_first = (x.transpose(1, 2) for x in (q, k, v))
            return torch.nn.functional.scaled_dot_product_attention(*heads_first, **options).transpose(1, 2)

    return attend


@pytest.fixture
def assert_near():
    def check(actual, expected, what="wrong result"):
        assert actual.shape == expected.shape
        actual, expected = actual.detach().cpu().double(), expected.detach().cpu().double()
        error = float((actual - expected).norm() / expected.norm())
        assert error < LIMIT, f"{what}: relative error {error:.2g}"

    return check


@pytest.fixture
def check_attention(gpu, sdpa, assert_near):
    """Holds `attend(q, k, v)` and its gradients against SDPA's math backend in fp32, which gets the keywords."""
    import torch

    def check(attend, dtype, **options):
        torch.manual_seed(0)
        *inputs, upstream = (torch.randn(2, 128, 4, 64).to(gpu, getattr(torch, dtype)) for _ in range(4))
        exact = [x.float().clone().requires_grad_() for x in inputs]
        inputs = [x.requires_grad_() for x in inputs]

        actual, expected = attend(*inputs), sdpa("math", *exact, **options)
        assert_near(actual, expected)
        actual.backward(upstream)
        expected.backward(upstream.float())
        for ours, theirs in zip(inputs, exact):
            assert_near(ours.grad, theirs.grad, "wrong gradient")

    return check
