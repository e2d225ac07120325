import pytest

from gpumatrix.judge.categories import categorise
from gpumatrix.model.outcome import Frame, Raised

WORDINGS = {
    "dtype": [
        "RuntimeError: expected scalar type Half but found Float",
        "RuntimeError: mat1 and mat2 must have the same dtype, but got Float and BFloat16",
        "RuntimeError: FlashAttention only support fp16 and bf16 data type",
        "RuntimeError: \"addmm_impl_cpu_\" not implemented for 'Half'",
        "RuntimeError: Input type (float) and bias type (c10::Half) should be the same",
        "RuntimeError: Expected attn_mask dtype to be bool or to match query dtype, but got attn_mask.dtype: float",
        "RuntimeError: value cannot be converted to type at::Half without overflow",
        "ValueError: Attempting to unscale FP16 gradients.",
        "TypeError: Got unsupported ScalarType BFloat16",
    ],
    "mask-size": [
        "ValueError: Attention mask should be of size (1, 1, 8, 16), but is torch.Size([1, 1, 8, 8])",
        "IndexError: The shape of the mask [3] at index 0 does not match the shape of the indexed tensor [4]",
        "ValueError: Invalid shape for attention bias: torch.Size([2, 1, 7]) (expected (2, 4, 7, 7))",
    ],
    "int4-pack": [
        "RuntimeError: Expected in.dtype() == at::kByte to be true, but got false.",
        "RuntimeError: _convert_weight_to_int4pack_cpu : expect weight to be kInt.",
        "AttributeError: module 'torch' has no attribute '_weight_int4pack_mm'",
    ],
    "abi": [
        "ImportError: flash_attn_2_cuda.so: undefined symbol: _ZN3c104cuda9SetDeviceEi",
        "ImportError: libcudart.so.11.0: cannot open shared object file: No such file or directory",
        "ImportError: libc.so.6: version `GLIBC_2.32' not found",
        "ValueError: numpy.dtype size changed, may indicate binary incompatibility.",
        "RuntimeError: operator torchvision::nms does not exist",
        "NotImplementedError: No operator found\n xFormers wasn't build with CUDA support\n dtype=torch.float32",
    ],
    "api": [
        "ImportError: cannot import name 'cached_download' from 'huggingface_hub'",
        "TypeError: forward() got an unexpected keyword argument 'dtype'",
        "TypeError: f() missing 2 required positional arguments: 'attention_mask' and 'shape'",
        "ValueError: too many values to unpack (expected 4)",
    ],
    "wrong-result": [
        "AssertionError: Tensor-likes are not close!",
        "AssertionError: \nArrays are not equal\n x: array([1.], dtype=float32)",
        "AssertionError: assert mask.shape == (1, 2)",
        "AssertionError: logits differ\nassert allclose(tensor([1.], dtype=torch.float16), 2)",
        "Failed: DID NOT RAISE <class 'ValueError'>",
    ],
    "gpu-arch": [
        "RuntimeError: CUDA error: no kernel image is available for execution on the device",
        "RuntimeError: FlashAttention only supports Ampere GPUs or newer.",
        "OutOfResources: out of resource: shared memory, Required: 131072, Hardware limit: 101376.",
    ],
    "oom": [
        "OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
        "RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 9000 bytes",
        "MemoryError: ",
    ],
    "other": [
        "KeyError: 'llama'",
        "RuntimeError: Expected all tensors to be on the same device, but found cuda:0 and cpu!",
        "RuntimeError: The size of tensor a (3) must match the size of tensor b (4) at non-singleton dimension 1",
    ],
}


def raised(text, source=None):
    frames = (Frame("/env/site-packages/lib/model.py", 1, "forward", source),) if source else ()
    return Raised(*text.split(": ", 1), frames=frames)


@pytest.mark.parametrize(("category", "text"), [(name, text) for name, texts in WORDINGS.items() for text in texts])
def test_wordings(category, text):
    assert categorise([raised(text)]) == category


@pytest.mark.parametrize(
    ("text", "source", "category"),
    [
        (WORDINGS["other"][2], "scores = scores + causal_mask", "mask-size"),
        (WORDINGS["other"][2], "out = F.scaled_dot_product_attention(", "mask-size"),
        (WORDINGS["other"][2], "hidden = residual + attn_output", "other"),
        ("RuntimeError: Expected B.dim() == 4 to be true", "torch._weight_int4pack_mm(a, b)", "int4-pack"),
        (WORDINGS["gpu-arch"][0], "torch._weight_int4pack_mm(a, b)", "gpu-arch"),
        ("AssertionError: ", "assert heads > 0", "other"),
    ],
)
def test_the_line_that_raised_tells_what_a_generic_message_does_not(text, source, category):
    assert categorise([raised(text, source)]) == category


def test_a_wrapper_has_its_causes_category_but_a_caught_import_does_not_count():
    assert categorise([raised("ImportError: Failed to import models"), raised(WORDINGS["abi"][0])]) == "abi"
    assert categorise([raised(WORDINGS["dtype"][0]), raised("ImportError: No module named 'apex'")]) == "dtype"
