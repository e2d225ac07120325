"""What an installed environment really holds, and where its bytecode goes."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from packaging.utils import canonicalize_name

from gpumatrix.machine.paths import cache_dir
from gpumatrix.model.digest import digest
from gpumatrix.model.lock import Environment, Interpreter


def describe(folder: Path, sites: Sequence[Path], interpreter: Interpreter) -> Environment:
    versions: dict[str, str] = {}
    modules: dict[str, str] = {}
    bytecode = {interpreter.stdlib: str(_shared(interpreter))}
    for number, site in enumerate(sites):
        owners: dict[str, list[str]] = defaultdict(list)
        for one in distributions(path=[str(site)]):
            metadata = one.metadata
            name = canonicalize_name(metadata["Name"])
            versions[name] = metadata["Version"]
            for top, files in _files_by_top(one.read_text("RECORD"), one.read_text("top_level.txt")).items():
                modules[top.partition(".")[0]] = name
                owners[top].append(digest(name, versions[name], files, _stamp(site / files[0].partition(",")[0])))
        bytecode[str(site)] = str(_link_bytecode(folder / f"bytecode{number}", site, owners))
    return Environment(str(folder), bytecode, dict(sorted(versions.items())), modules, _torch_cuda(sites))


def _files_by_top(record: str | None, top_level: str | None) -> dict[str, list[str]]:
    files: dict[str, list[str]] = defaultdict(list)
    for line in (record or top_level or "").splitlines():
        top = line.partition(",")[0].partition("/")[0]
        if top and top not in ("..", "__pycache__") and not top.endswith((".dist-info", ".pth", ".libs")):
            files[top].append(line)
    return files


def _link_bytecode(links: Path, site: Path, owners: dict[str, list[str]]) -> Path:
    """One folder for each distribution serves all environments, so only the first to import a module compiles it."""
    links.mkdir()
    for top, owned_by in owners.items():
        if (site / top).is_dir():
            (links / top).symlink_to(_shared(top, sorted(owned_by)))
    return links


def _shared(*identity: object) -> Path:
    folder = cache_dir() / "bytecode" / digest(identity)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _stamp(path: Path) -> int:
    """Bytecode is valid only for sources of one modification time, which links share and copies do not."""
    with suppress(OSError):
        return int(os.stat(path).st_mtime)
    return 0


def _torch_cuda(sites: Sequence[Path]) -> str | None:
    for site in sites:
        with suppress(OSError):
            stated = re.search(r"""(?m)^cuda\b.*= *['"]([\d.]+)""", (site / "torch/version.py").read_text("utf-8"))
            return stated[1] if stated else "cpu"
    return None
