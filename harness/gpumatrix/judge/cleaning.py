"""Errors and tracebacks with nothing private left in them."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from msgspec import Struct

from gpumatrix.model.outcome import Raised

ERROR_LIMIT = 1000
TRACEBACK_LIMIT = 8000
FRAMES_KEPT = 12

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_URL = re.compile(r"(?i)\b(git\+)?(?:https?|ssh|git|s?ftp|s3a?|gs|tcp|tls|socks\w{0,2})://([^\s'\"<>`)]+)")
_PUBLIC_PAGE = re.compile(
    r"(github\.com|huggingface\.co|(\w+\.)?(pytorch\.org|numpy\.org|python\.org|pytest\.org|nvidia\.com))(/[^?@]*)?"
)
_HOST = re.compile(r"(?:\bhost=|Failed to resolve |Connection to )'?([\w-]+(?:\.[\w-]+)+|(?<=')[\w-]+)")  # urllib3's
_TOKEN = re.compile(
    r"\b(hf_[A-Za-z0-9]{20,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|(sk|glpat|pypi|nvapi)-[\w-]{20,}|A[KS]IA[A-Z0-9]{16})"
    r"|(?<=\bBearer )[\w.~+/=-]{12,}|(?<=\bBasic )[A-Za-z0-9+/]{12,}={1,2}"
)
_ELIDED = re.compile(r"(?<![\w+/=-])([\w+/=-]*)\.\.\.([\w+/=-]*)")
_LIBRARY_PATH = re.compile(
    r"(?<![\w.>/~-])[.~]?/[^\s'\"(),:]{0,500}?/(?:(?:site|dist)-packages|lib/python3\.\d+(?!\d|/(?:site|dist)-packages))/"
)
_HOME = re.compile(r"(?<![\w.>-])/(?:home|Users)/[\w.@-]+")
_ADDRESS = re.compile(r"\b0x[0-9a-f]{8,}\b")
# These belong to every machine, and appear in errors as ordinary words.
_COMMON_NAMES = frozenset({"root", "user", "localhost", "admin", "runner", "test", "python", "model", "torch", "cuda"})


class Cleaner(Struct, frozen=True):
    paths: dict[str, str] = {}  # a prefix -> what stands for it
    names: dict[str, str] = {}  # of the user and the host
    secrets: tuple[str, ...] = ()

    def __call__(self, text: str) -> str:
        text = self._without_secrets(printable(text))
        text = _URL.sub(lambda url: url[0] if not url[1] and _PUBLIC_PAGE.fullmatch(url[2]) else "<url>", text)
        for host in set(_HOST.findall(text)):
            if not _PUBLIC_PAGE.fullmatch(host):
                text = _replace_word(text, host, "<host>")
        for path in sorted(self.paths, key=len, reverse=True):
            if path.strip("/"):
                boundary = "" if path.endswith("/") else r"(?![\w.-])"
                text = re.sub(rf"(?<![\w.>/-])(?:file://)?{re.escape(path)}{boundary}", self.paths[path], text)
        text = _HOME.sub("~", _LIBRARY_PATH.sub("", text))
        for name, stand_in in self.names.items():
            if len(name) > 2 and name not in _COMMON_NAMES:
                text = _replace_word(text, name, stand_in)
        return _ADDRESS.sub("0x…", text).strip()

    def error(self, text: str) -> str:
        return _shorten(self(text), ERROR_LIMIT)

    def traceback(self, chain: Sequence[Raised]) -> str:
        text = "\n\nwhich led to\n\n".join(_format(raised) for raised in reversed(chain))
        return _shorten(self(text), TRACEBACK_LIMIT)

    def output(self, text: str) -> str:
        return self(text)[-TRACEBACK_LIMIT:]

    def _without_secrets(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):  # one may hold another
            for spelling in (secret, quote(secret, safe=""), repr(secret)[1:-1]):
                text = text.replace(spelling, "<secret>")
        return _TOKEN.sub("<secret>", _ELIDED.sub(self._unless_ends_of_secret, text))

    def _unless_ends_of_secret(self, elided: re.Match[str]) -> str:
        """pytest shows the two ends of a long value."""
        ends = [end for end in elided.groups() if len(end) >= 6]
        return "<secret>" if any(end in secret for end in ends for secret in self.secrets) else elided[0]


def printable(text: str) -> str:
    """Without colour codes, or anything else that would steer a terminal."""
    return _CONTROL.sub("", _COLOUR.sub("", text))


def _replace_word(text: str, word: str, stand_in: str) -> str:
    return re.sub(rf"(?<![A-Za-z0-9]){re.escape(word)}(?![A-Za-z0-9])", stand_in, text)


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
