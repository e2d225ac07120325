"""The category of an error that no signature claims."""

import re
from collections.abc import Sequence

from gpumatrix.judge.signatures import headline
from gpumatrix.model.outcome import Frame, Raised
from gpumatrix.model.words import Category

# The first that matches wins, so the narrow ones come first.
_WORDINGS = {
    Category.OOM: r"OutOfMemoryError|^\w*MemoryError|out of memory|can(no|')t allocate memory|not enough memory"
    r"|_ALLOC_FAILED|std::bad_alloc",
    Category.GPU_ARCH: r"no kernel image|only supports Ampere|not compatible with the current PyTorch"
    r"|unsupported toolchain|compute capability|requires \.target sm_|out of resource: shared memory",
    Category.ABI: r"undefined symbol|symbol not found|(GLIBC|GLIBCXX|CXXABI)_[\d.]+'? not found"
    r"|cannot open shared object file|binary incompatibility|Numpy is not available|_ARRAY_API not found"
    r"|multiarray failed to import|compiled using NumPy|compiled with different CUDA"
    r"|operator \w+::\w+ does not exist|can't load C\+\+/CUDA extensions|wasn't buil[dt] with CUDA support",
    Category.INT4_PACK: r"int4pack|int4_?mm|in\.dtype\(\) == at::k(Int|Byte)"
    r"|expect\w* w(eight)? to be (kInt|kByte|uint8|int32)",
    Category.API: r"^(ImportError|ModuleNotFoundError|AttributeError)\b|unexpected keyword argument|multiple values for"
    r"|(positional|keyword-only) arguments?\b|values to unpack|incompatible function arguments"
    r"|invalid combination of arguments",
    Category.WRONG_RESULT: r"are not (close|equal|almost equal)|Not equal to tolerance|^Failed: DID NOT",
    Category.MASK_SIZE: r"(mask|attn_bias|attention bias).{0,80}(size|shape)"
    r"|(size|shape).{0,80}(mask|attn_bias|attention bias)",
    Category.DTYPE: r"dtype|scalar type|data type|only support fp16|not implemented for '\w+'"
    r"|Input type \(.{0,60}\) and \w+ type|unscale FP16 gradients|converted to type \S+ without overflow"
    r"|unsupported ScalarType|result type \w+ can't be cast",
}
_PATTERNS = {category: re.compile(wording, re.IGNORECASE) for category, wording in _WORDINGS.items()}
OF_THE_MACHINE = (Category.OOM, Category.GPU_ARCH, Category.ABI)  # these mean the same wherever they are raised
_SIZE_CLASH = re.compile(r"size of tensor \w \(\d+\) must match|expanded size of the tensor|match the broadcast shape")
_MASK_CODE = re.compile(r"mask|(attn|attention|position)_bias|attention\(", re.IGNORECASE)


def categorise(chain: Sequence[Raised]) -> Category:
    """The root cause says most, unless it is a missing name: libraries catch those in order to try another way."""
    found = [category for category in map(_of_one, reversed(chain)) if category]
    return min(found, key=lambda category: category is Category.API, default=Category.OTHER)


def in_library(frame: Frame) -> bool:
    """An installed gpumatrix has its cases in site-packages too."""
    return "-packages/" in frame.file and "/gpumatrix/data/" not in frame.file


def _of_one(raised: Raised) -> Category | None:
    text = headline(raised)
    found = next((category for category, pattern in _PATTERNS.items() if pattern.search(text)), None)
    last = raised.frames[-1] if raised.frames else None
    if found in OF_THE_MACHINE:
        return found
    if last and raised.name == "RuntimeError" and "int4pack" in last.source:
        return Category.INT4_PACK
    if last and _SIZE_CLASH.search(text) and _MASK_CODE.search(f"{last.function} {last.source}"):
        return Category.MASK_SIZE
    is_own_check = raised.name == "AssertionError" and not (last and in_library(last))
    return found or (Category.WRONG_RESULT if is_own_check else None)
