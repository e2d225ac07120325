"""One Python file -> a target: its PEP 723 header and its docstring."""

import ast
import re
import sys
import warnings
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from gpumatrix.model.digest import digest
from gpumatrix.model.errors import UsageError, did_you_mean
from gpumatrix.model.names import requirement
from gpumatrix.model.target import Header, Target
from gpumatrix.plan import toml
from gpumatrix.plan.has_tests import holds_tests


class _Script(Struct, forbid_unknown_fields=True, rename="kebab"):
    dependencies: tuple[str, ...] = ()
    requires_python: str | None = None
    tool: dict[str, Any] = {}


class _Uv(Struct):
    sources: dict[str, dict[str, Any] | list[dict[str, Any]]] = {}


def read_target(path: Path, name: str, *, in_corpus: bool) -> Target:
    source = toml.read_text(path)
    tree = _parse(path)
    place = f"{path}, header"
    script = toml.convert(toml.parse(_header_text(source, tree, path), place), _Script, place)
    table = script.tool.get("gpumatrix")
    header = None if table is None else toml.convert(table, Header, f"{path}, [tool.gpumatrix]")
    _check(script, header or Header(), path)
    if header and header.fixed_in:
        header = replace(header, fixed_in=canonicalize_name(header.fixed_in))
    return Target(
        name=name,
        path=str(path.absolute()),
        source_hash=digest(source),
        summary=" ".join((ast.get_docstring(tree) or "").split("\n\n")[0].split()),
        in_corpus=in_corpus,
        is_script=not holds_tests(tree, path),
        dependencies=script.dependencies,
        requires_python=script.requires_python,
        header=header,
    )


def _parse(path: Path) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # about escapes in strings: not ours to give
            return ast.parse(path.read_bytes(), path.name)  # as bytes, so that a coding comment counts
    except (SyntaxError, ValueError) as error:
        raise UsageError(f"{path}: this is not valid Python 3.{sys.version_info.minor}: {error}") from None


def _header_text(source: str, tree: ast.Module, path: Path) -> str:
    """Blank lines stand for those above the header, so that errors give the file's own line numbers."""
    lines = [line.strip() for line in source.split("\n")]
    starts = (number for number, line in enumerate(lines) if re.fullmatch(r"(?i)#\s*///\s*script", line))
    start = next((number for number in starts if not _is_in_a_string(number + 1, tree)), None)
    if start is None:
        return ""
    body = [""] * (start + 1)
    for line in lines[start + 1 :]:
        if re.fullmatch(r"#\s*///", line):
            return "\n".join(body)
        if line and not line.startswith("#"):
            break
        body.append(line.removeprefix("#").removeprefix(" "))
    raise UsageError(f"{path}, line {start + 1}: the header is never closed; end it with a line `# ///`")


def _is_in_a_string(line: int, tree: ast.Module) -> bool:
    around = (node for top in tree.body if top.lineno < line for node in ast.walk(top))
    return any(isinstance(node, ast.Constant) and node.lineno < line <= (node.end_lineno or 0) for node in around)


def _check(script: _Script, header: Header, path: Path) -> None:
    for tool in set(script.tool) - {"gpumatrix"}:
        if meant := did_you_mean(tool, ["gpumatrix"]):
            raise UsageError(f"{path}, header: unknown table [tool.{tool}].{meant}")
    # Passed over, these would have the index's release judged in place of the user's own.
    for name, source in toml.convert(script.tool.get("uv", {}), _Uv, f"{path}, [tool.uv]").sources.items():
        if any({"git", "path", "url"} & set(one) for one in (source if isinstance(source, list) else [source])):
            raise UsageError(f'{path}, header: [tool.uv.sources] is not read; write "{name} @ URL" in `dependencies`')
    try:
        SpecifierSet(script.requires_python or "")
        for dependency in (*script.dependencies, *header.optional_dependencies):
            requirement(dependency)
    except (UsageError, InvalidSpecifier) as error:
        raise UsageError(f"{path}, header: {error}") from None
    if any(not signature.message.strip("* ") for signature in header.patterns):
        raise UsageError(f"{path}, [tool.gpumatrix], signatures: an empty signature would claim every error")
