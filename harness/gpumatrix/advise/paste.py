"""A traceback, a log or a whole issue -> its errors and the versions that it names."""

import re
from collections.abc import Collection, Iterator
from functools import cache

from msgspec import Struct
from packaging.utils import canonicalize_name

from gpumatrix.advise import patterns
from gpumatrix.model.names import cuda_name, version


class PastedError(Struct, frozen=True):
    message: str  # with its class
    frames: tuple[str, ...]  # `path.py:function`


class Paste(Struct, frozen=True):
    errors: tuple[PastedError, ...]
    prose: str  # all but the tracebacks' frames and source, on one line
    versions: dict[str, str]
    not_installed: frozenset[str]  # where the paste lists a whole environment, and never names them


def read_paste(text: str, packages: Collection[str]) -> Paste:
    """`packages` are those whose versions matter."""
    for pattern, replacement in patterns.CLEANING:
        text = _compiled(pattern).sub(replacement, text)
    errors, prose = _errors(text)
    versions = with_build(_versions(text, {*packages, *patterns.ALSO_READ}))
    words = text.lower().replace("_", "-") if _compiled(patterns.WHOLE_LIST).search(text) else None
    missing = frozenset(name for name in packages if words and name not in words)
    return Paste(errors, " ".join(prose.split()), versions, missing)


def with_build(versions: dict[str, str]) -> dict[str, str]:
    """Adds the CUDA build that torch's version names, and cuts Python's to its minor."""
    build = re.search(r"\+(cpu|cu1\d\d)\b", versions.get("torch", ""))
    cuda = {"cuda": cuda_name(build[1])} if build else {}
    python = {"python": ".".join(versions["python"].split(".")[:2])} if "python" in versions else {}
    return versions | cuda | python


@cache
def _compiled(pattern: str, flags: re.RegexFlag = re.NOFLAG) -> re.Pattern[str]:
    """Python spells a named group otherwise than JavaScript, whose \\w and \\d are ASCII."""
    return re.compile(re.sub(r"\(\?<(?=[a-z])", "(?P<", pattern), re.MULTILINE | re.ASCII | flags)


def _errors(text: str) -> tuple[tuple[PastedError, ...], str]:
    found: dict[tuple[str, tuple[str, ...]], tuple[int, int]] = {}
    frames: list[str] = []
    prose: list[str] = []
    prose_from = source_from = previous = 0
    for mark in _compiled(patterns.LANDMARK).finditer(text):
        at = mark.start()
        before = text[max(previous, at - patterns.LINE_READ) : at].rpartition("\n")[2]
        previous = mark.end()
        if mark[1]:
            source_from = source_from if frames else at - len(before)
            frames.append(f"{before}.py:{mark[1].rpartition('.')[2]}".replace("\\", "/"))
        elif mark[2]:
            frames = []
        elif "except " not in before:
            if frames:
                prose.append(text[prose_from:source_from])
                prose_from = at - len(before)
            # Ranks and retries repeat an error; its first words tell it from others.
            key = text[at : at + patterns.KEY_READ].partition("\n")[0], tuple(frames)
            found.setdefault(key, (at - len(before), at))
            frames = []
    kept, half = list(found.items()), patterns.ERRORS_READ // 2
    errors = [
        PastedError(_message(text, *place), tuple(dict.fromkeys(key[1]))[-patterns.FRAMES_READ :])
        for key, place in kept[:half] + kept[half:][-half:]
    ]
    return tuple(errors), "\n".join([*prose, text[prose_from:]])


def _message(text: str, line: int, at: int) -> str:
    """From the exception's class to the end of the paragraph, or to the next frame or exception."""
    name = re.split(r"[^\w.]", text[line:at])[-1]
    body = text[at : at + patterns.MESSAGE_READ].partition("\n\n")[0]
    first, _, rest = body.partition("\n")
    if following := _compiled(patterns.LANDMARK).search(rest):
        rest = rest[: following.start()].rpartition("\n")[0]
    return f"{name}{first}\n{rest}".rstrip()


def _versions(text: str, packages: Collection[str]) -> dict[str, str]:
    """The first mention wins: in a thread, that is the reporter's."""
    found: dict[str, str] = {}
    for name, written in _mentions(text, packages):
        if name not in found and version(value := written.rstrip(".+_")):
            found[name] = value
    return found


def _mentions(text: str, packages: Collection[str]) -> Iterator[tuple[str, str]]:
    sentences = "\n".join(_compiled(patterns.SENTENCE, re.IGNORECASE).findall(text))
    for pattern, package in (*patterns.VERSIONS, (patterns.IN_SENTENCE, None)):
        searched = sentences if pattern is patterns.IN_SENTENCE else text
        for match in _compiled(pattern, re.IGNORECASE).finditer(searched):
            name = package or canonicalize_name(match["name"])
            name = patterns.ALIASES.get(name, name)
            if package or name in packages:
                yield name, match["version"]
