"""Requirements files, in pip's format -> what --with takes."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit
from urllib.request import url2pathname

from gpumatrix.machine.indexes import read_index_settings
from gpumatrix.model.errors import UsageError
from gpumatrix.plan import toml
from gpumatrix.plan.options import grid_of

NESTING_LIMIT = 50
_SHORT = {"-r": "--requirement", "-c": "--constraint", "-e": "--editable", "-i": "--index-url", "-f": "--find-links"}
_INDEXES = {"--index-url": "UV_DEFAULT_INDEX", "--extra-index-url": "UV_INDEX", "--find-links": "UV_FIND_LINKS"}
_CHANGE_NO_VERSION = frozenset({"--require-hashes", "--prefer-binary", "--only-binary", "--trusted-host"})
_INSTEAD = {
    "--constraint": "include that file with -r, which installs all that it lists, or copy the bounds that matter",
    "--pre": "name the pre-release in the requirement, as in lib>=2.0rc1",
}


def read_requirements(files: Iterable[Path]) -> list[str]:
    found: dict[str, None] = {}
    visited: set[Path] = set()
    for file in files:
        found |= dict.fromkeys(_read(file, visited, depth=0))
    return list(found)


def _read(file: Path, visited: set[Path], depth: int) -> Iterator[str]:
    if file.resolve() in visited:
        return
    visited.add(file.resolve())
    if file.name in ("pyproject.toml", "setup.py", "setup.cfg"):
        raise UsageError(f"{file}: this is no requirements file; install the project with --with {file.parent}/")
    for number, written in _logical_lines(toml.read_text(file)):
        try:
            line = re.sub(r"\$\{(\w+)\}", _variable, written)
            name, value = _option(line) if line.startswith("-") else (None, line)
            if name == "--requirement":
                if depth >= NESTING_LIMIT:
                    raise UsageError(f"files include each other more than {NESTING_LIMIT} deep")
                yield from _read(file.parent / os.path.expanduser(value), visited, depth + 1)
            elif name in (None, "--editable"):
                yield _requirement(value)
            elif name:
                yield from _setting(name, value)
        except UsageError as error:
            raise UsageError(f"{file}, line {number}: {error}") from None


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, and with continued lines joined under the number of the first."""
    pieces: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        piece = re.sub(r"(^|\s)#.*", "", line).rstrip()
        pieces.append(piece.removesuffix("\\"))
        if not piece.endswith("\\"):
            if joined := "".join(pieces).strip():
                yield number - len(pieces) + 1, joined
            pieces = []


def _variable(match: re.Match[str]) -> str:
    if match[1] not in os.environ:
        raise UsageError(f"the environment variable {match[1]} is not set")
    return os.environ[match[1]]


def _option(line: str) -> tuple[str, str]:
    spelt = re.split(r"[\s=]", line, maxsplit=1)[0] if line.startswith("--") else line[:2]
    name, value = _SHORT.get(spelt, spelt), line.removeprefix(spelt).removeprefix("=").strip()
    if not value and name in (*_SHORT.values(), *_INDEXES):
        raise UsageError(f"{name} needs a value")
    return name, value[1:-1] if value[:1] in ("'", '"') and value.endswith(value[0]) else value


def _requirement(line: str) -> str:
    text, *options = re.split(r"\s(?=--[a-z])", line)
    if unknown := next((one for one in options if not one.startswith("--hash")), None):
        raise UsageError(f"{_option(unknown)[0]} is not supported")
    text = _with_egg_as_name(text.strip())
    if (local := re.search(r"file:///[^\s;\[]*", text)) and "git+" not in text:
        path = url2pathname(urlsplit(local[0]).path)
        if not os.path.exists(path):  # conda leaves such lines in `pip freeze`
            raise UsageError(f"{path}: there is no such file or folder; `pip list --format=freeze` writes versions")
    if re.fullmatch(r"[\w.-]+=\d[^=]*(=\S+)?", text):
        raise UsageError(f"{text!r} is in conda's format; pip's is name==version")
    grid_of(requirements=[text])  # for its complaints, which can name the line only here
    return text


def _with_egg_as_name(text: str) -> str:
    address, _, fragment = text.partition("#")
    fields = dict(parse_qsl(fragment))
    if not re.match(r"[\w+]+://", address) or "egg" not in fields:
        return text
    inside = f"#subdirectory={fields['subdirectory']}" if "subdirectory" in fields else ""
    return f"{fields['egg']} @ {address}{inside}"


def _setting(name: str, value: str) -> Iterator[str]:
    """An option that would change what is installed is honoured or refused, never passed over."""
    if name in _INDEXES:
        if build := re.fullmatch(r"https://download\.pytorch\.org/whl/(cu\d+|cpu)(/|/torch_stable\.html)?", value):
            yield f"cuda=={build[1]}"
        elif not _is_used_anyway(value):
            raise UsageError(f"indexes come from uv's settings; set {_INDEXES[name]} to this line's address")
    elif name not in _CHANGE_NO_VERSION:
        raise UsageError(f"{name} is not supported; {_INSTEAD.get(name, 'remove the line')}")


def _is_used_anyway(address: str) -> bool:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT  # which the default index is, or mirrors

    def place(url: str) -> tuple[str, str]:
        parts = urlsplit(url)
        path = parts.path if parts.scheme else os.path.abspath(url)
        return parts.netloc.rpartition("@")[2], path.rstrip("/")

    in_use = [PYPI_SIMPLE_ENDPOINT, *(index.url for index in read_index_settings().indexes if index.url)]
    return place(address) in map(place, in_use)
