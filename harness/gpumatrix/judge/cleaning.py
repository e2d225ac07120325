"""Errors and tracebacks with nothing private left in them."""

import re
from collections.abc import Sequence

from msgspec import Struct

from gpumatrix.model.outcome import Raised

ERROR_LIMIT = 1000
TRACEBACK_LIMIT = 8000
FRAMES_KEPT = 12

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_URL = re.compile(r"(?i)\b(?:git\+)?(?:https?|ssh)://([^\s'\"<>`)]+)")
_PUBLIC_PAGE = re.compile(r"(github\.com|huggingface\.co|pytorch\.org|docs\.[\w.]+|numpy\.org)(/[^?]*)?")
_TOKEN = re.compile(r"\b(hf_[A-Za-z0-9]{20,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|sk-[\w-]{20,}|AKIA[A-Z0-9]{16})")
_LIBRARY_PATH = re.compile(
    r"(?<![\w.>])/[^\s'\"(),:]*?/(?:(?:site|dist)-packages|lib/python3\.\d+(?!\d|/(?:site|dist)-packages))/"
)
_ADDRESS = re.compile(r"\b0x[0-9a-f]{8,}\b")
# These belong to every machine, and appear in errors as ordinary words.
_COMMON_NAMES = frozenset({"root", "user", "localhost", "admin", "runner", "test", "python", "model", "torch", "cuda"})


class Cleaner(Struct, frozen=True):
    paths: dict[str, str] = {}  # a prefix -> what stands for it
    names: dict[str, str] = {}  # of the user and the host
    secrets: tuple[str, ...] = ()

    def __call__(self, text: str) -> str:
        text = _CONTROL.sub("", _COLOUR.sub("", text))
        for secret in self.secrets:
            text = text.replace(secret, "<secret>")
        text = _URL.sub(lambda url: url[0] if _PUBLIC_PAGE.fullmatch(url[1]) else "<url>", _TOKEN.sub("<secret>", text))
        for path in sorted(self.paths, key=len, reverse=True):
            if path.strip("/"):
                boundary = "" if path.endswith("/") else r"(?![\w.-])"
                text = re.sub(rf"(?<![\w.>/-])(?:file://)?{re.escape(path)}{boundary}", self.paths[path], text)
        text = _LIBRARY_PATH.sub("", text)
        for name, stand_in in self.names.items():
            if len(name) > 2 and name not in _COMMON_NAMES:
                text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])", stand_in, text)
        return _ADDRESS.sub("0x…", text).strip()

    def error(self, text: str) -> str:
        return _shorten(self(text), ERROR_LIMIT)

    def traceback(self, chain: Sequence[Raised]) -> str:
        text = "\n\nwhich led to\n\n".join(_format(raised) for raised in reversed(chain))
        return _shorten(self(text), TRACEBACK_LIMIT)

    def output(self, text: str) -> str:
        return self(text)[-TRACEBACK_LIMIT:]


def _format(raised: Raised) -> str:
    frames = [frame for frame in raised.frames if not frame.file.endswith("torch/nn/modules/module.py")]
    lines = [f'  File "{one.file}", line {one.line}, in {one.function}\n    {one.source}'.rstrip() for one in frames]
    if len(lines) > FRAMES_KEPT:
        lines[2 : 2 - FRAMES_KEPT] = [f"  ... {len(lines) - FRAMES_KEPT} frames ..."]
    return "\n".join(["Traceback (most recent call last):", *lines, f"{raised.name}: {raised.message}"])


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit * 2 // 3]} […] {text[-(limit // 3) :]}"


def without_credentials(text: str) -> str:
    """For a message that only the user sees, to whom an address is of use."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
