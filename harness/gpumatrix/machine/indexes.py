"""Where downloads come from: uv's own index settings, and the two hosts that uv does not know."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from gpumatrix.model.digest import digest
from gpumatrix.model.errors import UsageError

TORCH_INDEX = "GPUMATRIX_TORCH_INDEX"
FLASH_ATTN_WHEELS = "GPUMATRIX_FLASH_ATTN_WHEELS"
PUBLIC_TORCH_INDEX = "https://download.pytorch.org/whl"
PUBLIC_FLASH_ATTN_WHEELS = "https://github.com/Dao-AILab/flash-attention/releases/download"
# uv settings that cannot change what a lock holds.
_HARMLESS = re.compile(
    r"UV_(CACHE_DIR|LINK_MODE|OFFLINE|HTTP_.*|CONCURRENT_.*|PYTHON.*|NO_PROGRESS|.*(USERNAME|PASSWORD))"
)


class Index(Struct, frozen=True):
    url: str | None  # None is uv's default, PyPI
    flat: bool = False  # a folder or a page of files, as --find-links takes
    is_default: bool = False
    username: str | None = None
    password: str | None = None


class IndexSettings(Struct, frozen=True):
    indexes: tuple[Index, ...]  # in the order in which uv asks them
    certificates: str | bool  # a bundle's path, or True for the usual roots
    client_certificate: str | None
    insecure_hosts: tuple[str, ...]
    offline: bool
    fingerprint: str  # changes with any setting that could change a lock


def torch_index() -> str:
    where = (os.environ.get(TORCH_INDEX) or PUBLIC_TORCH_INDEX).rstrip("/")
    return where if "://" in where else Path(where).expanduser().resolve().as_uri()


def flash_attn_wheels() -> str:
    where = (os.environ.get(FLASH_ATTN_WHEELS) or PUBLIC_FLASH_ATTN_WHEELS).rstrip("/")
    return unquote(where.removeprefix("file://")) if where.startswith("file://") else os.path.expanduser(where)


def read_index_settings() -> IndexSettings:
    """Follows https://docs.astral.sh/uv/concepts/configuration-files/: the environment wins, then the nearest file."""
    tables = list(_configuration())
    found = [*_from_environment(), *(index for folder, table in tables for index in _from_table(table, folder))]
    default = next((index for index in found if index.is_default), Index(None, is_default=True))
    indexes = [index for index in found if not index.is_default] + [default]
    if _flag("no-index", tables):
        indexes = [index for index in indexes if index.flat]
    insecure = [host for _, table in tables for host in table.get("allow-insecure-host", [])]
    variables = {name: value for name, value in os.environ.items() if re.match("UV_", name)}
    return IndexSettings(
        indexes=tuple(indexes),
        certificates=_certificates(_flag("native-tls", tables) or _flag("system-certs", tables)),
        client_certificate=os.environ.get("SSL_CLIENT_CERT"),
        insecure_hosts=(*os.environ.get("UV_INSECURE_HOST", "").split(), *insecure),
        offline=_flag("offline", tables),
        fingerprint=digest(
            [table for _, table in tables],
            {name: value for name, value in variables.items() if not _HARMLESS.fullmatch(name)},
        ),
    )


def _configuration() -> Iterator[tuple[Path, dict[str, Any]]]:
    for path in _configuration_files():
        table = _uv_table(path) or {}
        yield path.parent, {**table, **table.get("pip", {})}


def _configuration_files() -> list[Path]:
    if named := os.environ.get("UV_CONFIG_FILE"):
        return [Path(named)]
    if _flag("no-config", []):
        return []
    here = Path.cwd()
    project = [folder / name for folder in (here, *here.parents) for name in ("uv.toml", "pyproject.toml")]
    user = [Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "uv/uv.toml"]
    system = [
        Path(folder, "uv/uv.toml") for folder in (*os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":"), "/etc")
    ]
    nearest = (next((path for path in level if _uv_table(path) is not None), None) for level in (project, user, system))
    return [path for path in nearest if path]


def _uv_table(path: Path) -> dict[str, Any] | None:
    if not os.path.isfile(path):
        return None
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        if path.name == "pyproject.toml":
            return None  # uv passes over it too
        raise UsageError(f"{path}: {error}") from None
    return table.get("tool", {}).get("uv") if path.name == "pyproject.toml" else table


def _from_environment() -> Iterator[Index]:
    here = Path.cwd()
    for location in filter(None, os.environ.get("UV_FIND_LINKS", "").split(",")):
        yield _index(location, here, flat=True)
    for variable in ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        for entry in os.environ.get(variable, "").split():
            named = re.fullmatch(r"([\w.-]+)=(.+)", entry)
            name, location = named.groups() if named else (None, entry)
            yield _index(location, here, name, is_default=variable in ("UV_DEFAULT_INDEX", "UV_INDEX_URL"))


def _from_table(table: dict[str, Any], folder: Path) -> Iterator[Index]:
    for location in table.get("find-links", []):
        yield _index(location, folder, flat=True)
    for entry in table.get("index", []):
        if entry.get("default") or not entry.get("explicit"):
            flat = entry.get("format") == "flat"
            yield _index(entry["url"], folder, entry.get("name"), flat=flat, is_default=entry.get("default", False))
    for location in table.get("extra-index-url", []):
        yield _index(location, folder)
    if "index-url" in table:
        yield _index(table["index-url"], folder, is_default=True)


def _index(
    location: str, base: Path, name: str | None = None, *, flat: bool = False, is_default: bool = False
) -> Index:
    url = location if "://" in location else (base / location).resolve().as_uri()
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", name or "").upper()
    return Index(url, flat, is_default, os.environ.get(f"{prefix}_USERNAME"), os.environ.get(f"{prefix}_PASSWORD"))


def _flag(name: str, tables: list[tuple[Path, dict[str, Any]]]) -> bool:
    if value := os.environ.get("UV_" + name.replace("-", "_").upper()):
        return value.lower() in ("1", "true", "yes", "on")
    return next((bool(table[name]) for _, table in tables if name in table), False)


def _certificates(from_system: bool) -> str | bool:
    if named := os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        return named
    if from_system:
        import ssl

        return ssl.get_default_verify_paths().cafile or ssl.get_default_verify_paths().capath or True
    return True
