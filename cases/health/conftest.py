"""What the health checks share: the dtypes, the tolerances and the comparison with eager fp32 on the CPU."""

import pytest

# Relative error of a whole tensor. Rounding stays several times below these limits; a wrong mask, scale or cache
# lands far above them. The fp32 limit leaves room for TF32, which GPUs may use in its place.
LIMITS = {"torch.float32": 0.01, "torch.float16": 0.02, "torch.bfloat16": 0.1}


@pytest.fixture
def dtype(request, device):
    """The torch dtype that an indirect parameter names."""
    import torch

    if request.param == "float16" and device == "cpu" and torch.__version__ < (2, 3):
        pytest.skip("this torch lacks fp16 kernels for the CPU, which says nothing about a GPU")
    if request.param == "bfloat16" and device == "cuda" and torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this GPU has no bf16 arithmetic")
    return getattr(torch, request.param)


@pytest.fixture
def assert_matches():
    """Holds a result that was computed in `dtype` against its reference."""

    def check(actual, expected, dtype):
        assert actual.shape == expected.shape
        actual, expected = actual.detach().cpu().double(), expected.detach().cpu().double()
        error, limit = float((actual - expected).norm() / expected.norm()), LIMITS[str(dtype)]
        assert error < limit, f"wrong result: relative error {error:.2g}, where {dtype} allows {limit}"

    return check


@pytest.fixture
def lm_check(tiny_lm, tokens, assert_matches):
    """Runs one operation on a tiny Llama and on its eager fp32 twin."""
    import torch

    def generate(model, ids, mask):
        out = model.generate(
            ids, attention_mask=mask, max_new_tokens=6, output_scores=True, return_dict_in_generate=True
        )
        return out.sequences.cpu(), torch.stack(out.scores, dim=1)

    def forward(model, twin, ids):
        yield model(ids).logits, twin(ids.cpu()).logits

    def backward(model, twin, ids):
        model.train()(ids, labels=ids).loss.backward()
        twin.train()(ids.cpu(), labels=ids.cpu()).loss.backward()
        for ours, theirs in zip(model.parameters(), twin.parameters()):
            yield ours.grad, theirs.grad

    def cached_steps(model, twin, ids):
        # Rounding may pick other tokens, so the twin scores those that the model picked, without a cache.
        sequences, scores = generate(model, ids, torch.ones_like(ids))
        yield scores, twin(sequences).logits[:, -7:-1]

    def padded(model, twin, ids, kept):
        mask = torch.ones_like(ids)
        mask[0] = 0
        mask[0, kept] = 1
        logits = model(ids * mask, attention_mask=mask).logits
        yield logits[0, kept], twin(ids[:1, kept].cpu()).logits[0]
        yield logits[1], twin(ids[1:].cpu()).logits[0]

    def padded_steps(model, twin, ids):
        mask = torch.ones_like(ids)
        mask[0, :9] = 0
        sequences, scores = generate(model, ids * mask, mask)
        yield scores[0], twin(sequences[:1, 9:]).logits[0, -7:-1]
        yield scores[1], twin(sequences[1:]).logits[0, -7:-1]

    operations = {
        "forward": forward,
        "backward": backward,
        "generate": cached_steps,
        "left_padded": lambda *inputs: padded(*inputs, kept=slice(9, None)),
        "right_padded": lambda *inputs: padded(*inputs, kept=slice(None, -9)),
        "padded_generate": padded_steps,
    }

    def check(operation, attention, dtype):
        # With the default, smaller weights attention is almost uniform and its faults would hardly show.
        config = {"initializer_range": 0.1, "num_key_value_heads": 2}
        model = tiny_lm(dtype=dtype, attention=attention, **config)
        assert (model.config._attn_implementation, model.dtype) == (attention, dtype)
        twin = tiny_lm(attention="eager", **config).cpu()
        twin.load_state_dict(model.state_dict())
        for actual, expected in operations[operation](model, twin, tokens(21, batch=2)):
            assert_matches(actual, expected, dtype)

    return check
