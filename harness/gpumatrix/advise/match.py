"""Which cases a paste points to, best first."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from msgspec import Struct

from gpumatrix.advise import patterns
from gpumatrix.advise.paste import Paste, PastedError
from gpumatrix.advise.standing import Standing
from gpumatrix.judge.signatures import contains
from gpumatrix.model.target import Header, Signature, Target
from gpumatrix.results.trials import own_packages

_AGAINST = 4
_ODDS = {
    Standing.MEASURED: 0,
    Standing.INFERRED: 1,
    Standing.POSSIBLE: 2,
    Standing.UNKNOWN: 2,
    Standing.UNCOVERED: _AGAINST,
    Standing.OUTSIDE: _AGAINST,
}


class Hit(Struct, frozen=True):
    case: Target
    error: int  # its place among the paste's errors; past the last for words outside any exception
    message: str
    by_frame: bool  # the signature names a frame, and the traceback has it
    libraries: int  # how many of the case's packages the traceback passes through
    signature: int  # its place in the case's header


def hits(paste: Paste, cases: Iterable[Target]) -> list[Hit]:
    """The first for each case."""
    return [hit for case in cases if (hit := next(_hits(paste, case), None))]


def ranked(found: Iterable[Hit], standing_of: Callable[[Target], Standing]) -> list[Hit]:
    """The likeliest cause of each error in the paste's order, then the other causes."""

    def unlikeliness(hit: Hit) -> tuple[object, ...]:
        odds = _ODDS[standing_of(hit.case)]
        return hit.error, odds == _AGAINST, not hit.by_frame, -hit.libraries, odds, hit.signature, hit.case.name

    def is_coincidence(hit: Hit, best: Hit) -> bool:
        """A generic message that something else explains: by the versions, or by a library that this case lacks."""
        is_narrower = best.by_frame and best.libraries > hit.libraries
        return hit.by_frame and (is_narrower or standing_of(hit.case) is Standing.OUTSIDE)

    best, others = [], []
    for _, causes in groupby(sorted(found, key=unlikeliness), key=lambda hit: hit.error):
        first, *rest = causes
        best.append(first)
        others += [hit for hit in rest if not is_coincidence(hit, first)]
    return best + others


def lacking_frames(paste: Paste, cases: Iterable[Target]) -> list[Target]:
    """The cases whose generic message came with no traceback: no match, but a whole paste might be one."""
    bare = [error.message for error in paste.errors if not error.frames] if paste.errors else None
    texts = [paste.prose[: patterns.MESSAGE_READ]] if bare is None else bare
    return [case for case in cases if any(contains(one.message, text) for one in _signatures(case) for text in texts)]


def _hits(paste: Paste, case: Target) -> Iterator[Hit]:
    signatures = list(enumerate(_signatures(case)))
    if paste.not_installed.intersection(own_packages(case)):
        signatures = [(place, signature) for place, signature in signatures if signature.frame is None]
    for number, error in enumerate(paste.errors):
        for place, signature in signatures:
            if _fits(signature, error):
                yield Hit(case, number, error.message, signature.frame is not None, _libraries(case, error), place)
    for place, signature in signatures:
        if signature.frame is None and (words := _mention(signature.message, paste.prose)):
            yield Hit(case, len(paste.errors), words, False, 0, place)


def _signatures(case: Target) -> list[Signature]:
    return (case.header or Header()).patterns


def _fits(signature: Signature, error: PastedError) -> bool:
    if not contains(signature.message, error.message):
        return False
    return signature.frame is None or any(contains(signature.frame, frame) for frame in error.frames)


def _libraries(case: Target, error: PastedError) -> int:
    """Every traceback passes through torch."""
    folders = [name.replace("-", "_") for name in own_packages(case) if name != "torch"]
    return sum(any(f"/{folder}/" in f"/{frame}" for frame in error.frames) for folder in folders)


def _mention(pattern: str, prose: str) -> str | None:
    """A warning, a title, or a message without its class. A wildcard does not reach across the whole paste."""
    opening = " ".join(pattern.split()).lstrip("*").partition("*")[0]
    at = -1
    for _ in range(patterns.MENTIONS_READ):
        if (at := prose.find(opening, at + 1)) < 0:
            return None
        if contains(pattern, prose[at : at + patterns.MESSAGE_READ]):
            return pattern.replace("*", "…")
    return None
