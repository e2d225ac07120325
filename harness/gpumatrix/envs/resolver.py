"""One call of uv's resolver, and what it answers."""

import os
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from gpumatrix.envs.uv import cut_off_arguments, uv
from gpumatrix.machine.elsewhere import elsewhere
from gpumatrix.model.digest import digest
from gpumatrix.model.lock import CutOff, Interpreter, Locked
from gpumatrix.worker.fingerprint import fingerprint

_NOT_SOURCE = frozenset({"__pycache__", "build", "dist", "node_modules", "venv"})


class Question(Struct, frozen=True):
    requirements: tuple[str, ...]
    cut_off: CutOff
    constraints: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    only_binary: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    preferred: tuple[tuple[str, str], ...] = ()


class Answer(Struct, frozen=True):
    packages: dict[str, Locked]
    from_source: tuple[str, ...]  # those with no wheel for this Python


def resolve(question: Question, python: Interpreter | str) -> Answer:
    with tempfile.TemporaryDirectory(prefix="gpumatrix-") as scratch:
        folder = Path(scratch)
        arguments = [f"--python={python.path}" if isinstance(python, Interpreter) else f"--python-version={python}"]
        if machine := elsewhere():
            arguments = [f"--python-version={machine.python}", f"--python-platform={machine.uv_platform}"]
            arguments += [f"--python={sys.executable}"]  # to read the metadata of source archives with
        for option in ("requirements", "constraints", "overrides", "excludes"):
            (folder / option).write_text("".join(f"{line}\n" for line in getattr(question, option)), "utf-8")
            if option != "requirements" and getattr(question, option):
                arguments += [f"--{option}={(folder / option).as_uri()}"]  # uv would split a path at its spaces
        arguments += [f"--only-binary={name}" for name in question.only_binary]
        arguments += [f"--find-links={url}" for url in question.find_links]
        pylock = folder / "pylock.toml"
        if question.preferred:  # uv keeps the versions in its output file wherever it can
            kept = "".join(f'[[packages]]\nname = "{name}"\nversion = "{one}"\n' for name, one in question.preferred)
            pylock.write_text(f'lock-version = "1.0"\ncreated-by = "gpumatrix"\n{kept}', "utf-8")
        uv("pip", "compile", folder / "requirements", "-o", pylock, *arguments, *cut_off_arguments(question.cut_off))
        entries = tomllib.loads(pylock.read_text("utf-8")).get("packages", [])
        return Answer(
            packages={entry["name"]: _locked(entry, folder, question) for entry in entries},
            from_source=tuple(entry["name"] for entry in entries if "sdist" in entry and not entry.get("wheels")),
        )


def _locked(entry: dict[str, Any], base: Path, question: Question) -> Locked:
    version = entry.get("version", "0")  # a folder with a dynamic version has none until it is installed
    if vcs := entry.get("vcs"):
        inside = f"#subdirectory={vcs['subdirectory']}" if vcs.get("subdirectory") else ""
        url = _as_asked(vcs["url"], question)
        return Locked(version, f"git+{url}@{vcs['commit-id']}{inside}", f"commit {vcs['commit-id']}{inside}")
    if direct := entry.get("directory") or entry.get("archive"):
        if "path" in direct:
            path = (base / direct["path"]).resolve()
            return Locked(version, path.as_uri(), f"local {_content(path)}")
        filename = unquote(urlsplit(direct["url"]).path.rpartition("/")[2])
        content = direct.get("hashes", {}).get("sha256", "")[:16]
        return Locked(version, _as_asked(direct["url"], question), f"{filename} {content}".strip(), direct.get("size"))
    file = (entry.get("wheels") or [entry["sdist"]])[0]
    if "path" in file:  # from a folder of wheels, where a file can change under its name
        return Locked(version, origin=f"local {_content(base / file['path'])}")
    return Locked(version, size=file.get("size"))


def _as_asked(url: str, question: Question) -> str:
    """uv leaves credentials out of what it writes."""
    parts = urlsplit(url)
    for line in (*question.requirements, *question.constraints):
        asked = urlsplit(line.rpartition(" @ ")[2].removeprefix("git+"))
        if asked.username and (asked.scheme, asked.hostname) == (parts.scheme, parts.hostname):
            return parts._replace(netloc=asked.netloc).geturl()
    return url


def _content(path: Path) -> str | None:
    if path.is_file():
        return fingerprint(str(path))
    files: dict[str, str | None] = {}
    for folder, inner, names in os.walk(path):
        inner[:] = [name for name in inner if _may_be_source(Path(folder, name), top=folder == str(path))]
        sources = (os.path.join(folder, name) for name in names if not name.endswith((".pyc", ".jsonl")))
        files |= {os.path.relpath(file, path): fingerprint(file) for file in sources}
    return digest(files)


def _may_be_source(folder: Path, *, top: bool) -> bool:
    made = folder.name == "__pycache__" or folder.name.endswith(".egg-info") or (top and folder.name in _NOT_SOURCE)
    return not (
        made or folder.name.startswith(".") or (folder / "pyvenv.cfg").exists() or (folder / "CACHEDIR.TAG").exists()
    )
