"""Failures inside a case that are the machine's or the network's, and so say nothing about a release."""

import re
from collections.abc import Sequence

from gpumatrix.judge.signatures import headline
from gpumatrix.model.outcome import Raised

_NETWORK_CLASSES = re.compile(
    r"socket\.gaierror|ssl\.SSLError|urllib\.error\.URLError|builtins\.Connection(Refused|Reset)Error"
    r"|requests\.exceptions\.(ConnectionError|Timeout|ChunkedEncodingError)|httpx\d?\.TransportError"
    r"|huggingface_hub\..*\.(LocalEntryNotFoundError|OfflineModeIsEnabled|GatedRepoError|RepositoryNotFoundError)"
)
_HTTP_REFUSAL = re.compile(r"\b(40[138]|429|5\d\d) (Client|Server) Error|(Client|Server) error '(40[138]|429|5\d\d)")
_NEEDS_TOKEN = re.compile(r"\b40[13] Client Error|Client error '40[13]|HTTP Error 40[13]|gated repo")
_DISK = re.compile(r"No space left on device|Disk quota exceeded|\[Errno (5|23)\]")
_CROWDED = re.compile(
    r"(?i)address already in use|EADDRINUSE|can't start new thread|(insufficient|out of) shared memory"
)
_GPU = re.compile(
    r"Found no NVIDIA driver|No CUDA GPUs are available|CUDA driver initialization failed|CUDA unknown error"
    r"|NVIDIA driver on your system is too old|driver version is insufficient|uncorrectable (ECC|NVLink) error"
    r"|busy or unavailable|system not yet initialized"
)
_WANTS_A_GPU = re.compile(
    r"Found no NVIDIA driver|No CUDA GPUs are available|Torch not compiled with CUDA enabled|0 active drivers"
    r"|NVIDIA driver on your system is too old|no CUDA-capable device is detected|libcuda\.so(\.1)?: cannot open"
    r"|on a CUDA device but torch\.cuda\.is_available\(\) is False|Flash Attention \d is not available on CPU"
    r"|device=cpu \(supported: \{'cuda'\}\)|No GPU (or XPU )?found|no GPUs found"
)


def find_disk_trouble(chain: Sequence[Raised]) -> str | None:
    return next((f"disk trouble: {said}" for said in map(headline, reversed(chain)) if _DISK.search(said)), None)


def find_trouble(chain: Sequence[Raised], *, on_gpu: bool) -> str | None:
    for raised in reversed(chain):
        said = headline(raised)
        if on_gpu and _GPU.search(said):
            return f"the GPU could not be used: {said}"
        if _CROWDED.search(said):
            return f"the machine was short of ports, threads or shared memory; try --jobs 1: {said}"
        if _NEEDS_TOKEN.search(said):
            return f"the server wants a token; pass yours with --pass-env HF_TOKEN: {said}"
        if _HTTP_REFUSAL.search(said) or _is_of_the_network(raised):
            return f"network trouble: {said}"
    return find_disk_trouble(chain)


def wants_a_gpu(chain: Sequence[Raised]) -> str | None:
    """On the CPU, code that calls `.cuda()` fails with every release."""
    return next((f"needs a GPU: {said}" for said in map(headline, reversed(chain)) if _WANTS_A_GPU.search(said)), None)


def _is_of_the_network(raised: Raised) -> bool:
    if raised.frames and "/multiprocessing/" in raised.frames[-1].file:
        return False  # its own child died, as a DataLoader's worker may
    return any(_NETWORK_CLASSES.fullmatch(name) for name in raised.classes)
