"""The category of an error that no signature claims."""

import re
from collections.abc import Sequence

from gpumatrix.model.outcome import Raised
from gpumatrix.model.words import Category

# The first that matches wins, so the narrow ones come first.
_WORDINGS = {
    Category.OOM: r"OutOfMemoryError|^MemoryError|out of memory|can't allocate memory|CUBLAS_STATUS_ALLOC_FAILED",
    Category.GPU_ARCH: r"no kernel image|only supports Ampere|not compatible with the current PyTorch"
    r"|unsupported toolchain",
    Category.ABI: r"undefined symbol|(GLIBC|GLIBCXX|CXXABI)_[\d.]+'? not found|cannot open shared object file"
    r"|binary incompatibility|Numpy is not available|_ARRAY_API not found|multiarray failed to import"
    r"|operator \w+::\w+ does not exist|can't load C\+\+/CUDA extensions",
    Category.INT4_PACK: r"int4pack|int4_?mm|in\.dtype\(\) == at::k(Int|Byte)"
    r"|expect\w* w(eight)? to be (kInt|kByte|uint8|int32)",
    Category.API: r"^(ImportError|ModuleNotFoundError|AttributeError)\b|unexpected keyword argument|multiple values for"
    r"|positional arguments?\b|values to unpack|incompatible function arguments",
    Category.MASK_SIZE: r"(mask|attn_bias|attention bias).{0,80}(size|shape)"
    r"|(size|shape).{0,80}(mask|attn_bias|attention bias)",
    Category.DTYPE: r"dtype|scalar type|data type|only support fp16|not implemented for '\w+'"
    r"|Input type \(.{0,60}\) and \w+ type"
    r"|unsupported ScalarType|result type \w+ can't be cast",
    Category.WRONG_RESULT: r"are not (close|equal)|Not equal to tolerance",
}
_PATTERNS = {category: re.compile(wording, re.IGNORECASE) for category, wording in _WORDINGS.items()}
_SIZE_CLASH = re.compile(r"size of tensor \w \(\d+\) must match|expanded size of the tensor|match the broadcast shape")
_MASK_CODE = re.compile(r"mask|attention|attn|cache", re.IGNORECASE)


def categorise(chain: Sequence[Raised]) -> Category:
    for raised in reversed(chain):  # the root cause says most
        if category := _of_one(raised):
            return category
    return Category.OTHER


def _of_one(raised: Raised) -> Category | None:
    text = f"{raised.name}: {raised.message}"
    last = raised.frames[-1] if raised.frames else None
    if raised.name == "AssertionError" and raised.message.startswith("assert "):
        return Category.WRONG_RESULT  # the rest is source and values, in which "dtype" or "mask" means nothing
    if (
        last
        and "int4pack" in last.source
        and raised.name == "RuntimeError"
        and not _PATTERNS[Category.OOM].search(text)
    ):
        return Category.INT4_PACK
    if last and _SIZE_CLASH.search(text) and _MASK_CODE.search(f"{last.function} {last.source}"):
        return Category.MASK_SIZE
    found = next((category for category, pattern in _PATTERNS.items() if pattern.search(text)), None)
    return found or (Category.WRONG_RESULT if raised.name == "AssertionError" and not _in_library(raised) else None)


def _in_library(raised: Raised) -> bool:
    return bool(raised.frames) and "-packages/" in raised.frames[-1].file
