"""Failures inside a case that are the machine's or the network's, and so say nothing about a release."""

import re
from collections.abc import Sequence

from gpumatrix.model.outcome import Raised

_NETWORK_CLASSES = re.compile(
    r"socket\.gaierror|ssl\.SSLError|urllib\.error\.URLError|builtins\.Connection(Refused|Reset)Error"
    r"|requests\.exceptions\.(ConnectionError|Timeout|ChunkedEncodingError)|httpx\d?\.TransportError"
    r"|huggingface_hub\..*\.(LocalEntryNotFoundError|OfflineModeIsEnabled|GatedRepoError|RepositoryNotFoundError)"
)
_HTTP_REFUSAL = re.compile(r"\b(40[138]|429|5\d\d) (Client|Server) Error|(Client|Server) error '(40[138]|429|5\d\d)")
_NEEDS_TOKEN = re.compile(r"\b40[13] Client Error|Client error '40[13]|gated repo")
_DISK = re.compile(r"No space left on device|Disk quota exceeded|\[Errno (5|23)\]")
_GPU = re.compile(
    r"Found no NVIDIA driver|No CUDA GPUs are available|CUDA driver initialization failed|CUDA unknown error"
    r"|NVIDIA driver on your system is too old|driver version is insufficient|uncorrectable (ECC|NVLink) error"
    r"|busy or unavailable|system not yet initialized"
)


def find_trouble(chain: Sequence[Raised], *, on_gpu: bool) -> str | None:
    for raised in reversed(chain):
        said = f"{raised.name}: {raised.message}"
        if _DISK.search(raised.message):
            return f"disk trouble: {said}"
        if on_gpu and _GPU.search(raised.message):
            return f"the GPU could not be used: {said}"
        if _NEEDS_TOKEN.search(raised.message):
            return f"the server wants a token; pass yours with --pass-env HF_TOKEN: {said}"
        if _HTTP_REFUSAL.search(raised.message) or any(_NETWORK_CLASSES.fullmatch(name) for name in raised.classes):
            return f"network trouble: {said}"
    return None
