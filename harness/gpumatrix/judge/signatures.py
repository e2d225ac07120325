"""Matching an error against a case's signatures."""

import re
from collections.abc import Iterable

from gpumatrix.model.outcome import Frame, Raised
from gpumatrix.model.target import Signature


def contains(pattern: str, text: str) -> bool:
    """Whether `text` holds `pattern`, in which * stands for anything. Linear time, whatever the input."""
    text = " ".join(text.split())
    position = 0
    for piece in " ".join(pattern.split()).split("*"):
        position = text.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return True


def headline(raised: Raised) -> str:
    """`ExceptionClass: message`, without the source that pytest adds to a failed assert."""
    message = raised.message
    if raised.name == "AssertionError":
        message = re.split(r"(?m)^assert ", message, maxsplit=1)[0]
    return f"{raised.name}: {message}"


def first_match(signatures: Iterable[Signature], chain: Iterable[Raised]) -> Raised | None:
    signatures = list(signatures)
    return next((raised for raised in chain if any(_matches(one, raised) for one in signatures)), None)


def _matches(signature: Signature, raised: Raised) -> bool:
    if not contains(signature.message, headline(raised)):
        return False
    return signature.frame is None or any(contains(signature.frame, _place(frame)) for frame in raised.frames)


def _place(frame: Frame) -> str:
    return f"{frame.file}:{frame.function}"
