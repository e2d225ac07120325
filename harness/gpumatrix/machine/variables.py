"""Which of this process's environment variables a case may see."""

import os
import re
from collections.abc import Iterable

# These can change what a case does, so results are reused only while they stay the same.
_BEHAVIOUR = re.compile(
    r"(CUDA|CUBLAS|CUDNN|NCCL|PYTORCH|TORCH|TORCHDYNAMO|TORCHINDUCTOR|TRITON|TRANSFORMERS|DIFFUSERS|XFORMERS|TOKENIZERS"
    r"|FLASH_ATTENTION|BNB|OMP|MKL|OPENBLAS|ATEN|ONEDNN|DNNL)_\w+|NVIDIA_TF32_OVERRIDE|HF_HUB_OFFLINE"
    r"|LD_LIBRARY_PATH|LD_PRELOAD|DYLD_\w+|CC|CXX|PYTHONHASHSEED"
)
_PLUMBING = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|LC_\w+|TZ|CPATH|LIBRARY_PATH|CUDA_VISIBLE_DEVICES|(XDG|HF|HUGGINGFACE|NVIDIA)_\w+"
    r"|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|\w+_CACHE(_DIR)?|TORCH_HOME"
)
_SECRET = re.compile(r"(?i)(^|_)(TOKEN|KEY|APIKEY|SECRET|PASSWORD|PASSWD|CREDENTIALS?|AUTH)($|_)")


def inherited(passed: Iterable[str]) -> dict[str, str]:
    usual = {
        name: value for name, value in os.environ.items() if _PLUMBING.fullmatch(name) and not _SECRET.search(name)
    }
    return usual | behavioural(passed)


def behavioural(passed: Iterable[str]) -> dict[str, str]:
    named = set(passed)
    return {
        name: value
        for name, value in os.environ.items()
        if name in named or (_BEHAVIOUR.fullmatch(name) and not _PLUMBING.fullmatch(name) and not _SECRET.search(name))
    }


def secrets(passed: Iterable[str]) -> list[str]:
    """Values to blank wherever they turn up. Very short ones are switches, and blanking them would garble errors."""
    named = set(passed)
    return [value for name, value in os.environ.items() if (name in named or _SECRET.search(name)) and len(value) >= 6]
