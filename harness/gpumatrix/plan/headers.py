"""One Python file -> a target: its PEP 723 header, and whether it is a script or holds tests."""

import ast
import re
from pathlib import Path
from typing import Any

from msgspec import Struct
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from gpumatrix.model.digest import digest
from gpumatrix.model.errors import UsageError
from gpumatrix.model.names import requirement
from gpumatrix.model.target import Header, Target
from gpumatrix.plan import toml


class _Script(Struct, forbid_unknown_fields=True, rename="kebab"):
    dependencies: tuple[str, ...] = ()
    requires_python: str | None = None
    tool: dict[str, Any] = {}


def read_target(path: Path, name: str, *, in_corpus: bool) -> Target:
    source = toml.read_text(path)
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise UsageError(f"{path}: this is not valid Python: {error}") from None
    script = toml.convert(toml.parse(_header_text(source, path), f"{path}, header"), _Script, f"{path}, header")
    table = script.tool.get("gpumatrix")
    header = None if table is None else toml.convert(table, Header, f"{path}, [tool.gpumatrix]")
    _check(script, header or Header(), path)
    return Target(
        name=name,
        path=str(path.absolute()),
        source_hash=digest(source),
        summary=" ".join((ast.get_docstring(tree) or "").split("\n\n")[0].split()),
        in_corpus=in_corpus,
        is_script=not _holds_tests(tree, path),
        dependencies=script.dependencies,
        requires_python=script.requires_python,
        header=header,
    )


def is_named_as_tests(path: Path) -> bool:
    return path.stem.startswith("test_") or path.stem.endswith("_test")


def _header_text(source: str, path: Path) -> str:
    """Blank lines stand for those above the header, so that errors give the file's own line numbers."""
    lines = [line.strip() for line in source.split("\n")]
    start = next((number for number, line in enumerate(lines) if re.fullmatch(r"(?i)#\s*///\s*script", line)), None)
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


def _check(script: _Script, header: Header, path: Path) -> None:
    try:
        SpecifierSet(script.requires_python or "")
        for dependency in (*script.dependencies, *header.optional_dependencies):
            requirement(dependency)
    except (UsageError, InvalidSpecifier) as error:
        raise UsageError(f"{path}, header: {error}") from None
    if any(not signature.message.strip("* ") for signature in header.patterns):
        raise UsageError(f"{path}, [tool.gpumatrix], signatures: an empty signature would claim every error")


def _holds_tests(tree: ast.Module, path: Path) -> bool:
    functions, classes = set(), set()
    for node in _top_level(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
            functions.add(node.name)
        elif isinstance(node, ast.ClassDef) and _is_test_class(node, path):
            classes.add(node.name)
    if is_named_as_tests(path) and (classes or functions - {"test"}):
        return True
    # A training script has a test(model, loader) of its own, and calls it.
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return bool(classes or functions - used)


def _top_level(node: ast.AST) -> list[ast.AST]:
    """Statements at module level, those under `if`, `try` and `with` among them."""
    children = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.stmt | ast.ExceptHandler)]
    blocks = [
        child for child in children if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    ]
    return [*children, *(inner for block in blocks for inner in _top_level(block))]


def _is_test_class(node: ast.ClassDef, path: Path) -> bool:
    bases = [ast.unparse(base) for base in node.bases]
    has_tests = any(getattr(member, "name", "").startswith("test") for member in node.body)
    if any(base.endswith("TestCase") for base in bases):
        return True
    if is_named_as_tests(path) and any("Test" in base for base in bases):
        return True  # it inherits its tests
    return node.name.startswith("Test") and has_tests
