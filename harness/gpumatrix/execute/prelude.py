"""What a target imports before it does anything else, read from its source. The worker checks the rest as it runs."""

import ast
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from gpumatrix.model.target import Target

_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
# A patch that is undone within the test leaves nothing for the worker to find.
_MAY_PATCH_BRIEFLY = re.compile(rb"\bmock|MonkeyPatch|\.context\(|setattr|importlib|sys\.modules|finally")


class Prelude(Struct, frozen=True):
    libraries: tuple[str, ...]  # in the order of their import
    may_import_ahead: bool

    @property
    def through_torch(self) -> tuple[str, ...]:
        """What a parent can import for many environments."""
        tops = [name.partition(".")[0] for name in self.libraries]
        return (*self.libraries[: tops.index("torch")], "torch") if "torch" in tops else ()


def prelude_of(target: Target, conftests: list[str], installed: Collection[str]) -> Prelude:
    libraries: list[str] = []
    for path in (*reversed(conftests), target.path):
        names, is_all = _leading_imports(path, target.source_hash)
        for name in names:
            top = name.partition(".")[0]
            if top in installed and top not in ("pytest", "_pytest"):
                libraries.append(name)
        if not is_all:
            break
    return Prelude(
        tuple(dict.fromkeys(libraries)), not _MAY_PATCH_BRIEFLY.search(_source(target.path, target.source_hash))
    )


@cache
def _source(path: str, _revision: str) -> bytes:
    with suppress(OSError):
        return Path(path).read_bytes()
    return b""


@cache
def _leading_imports(path: str, revision: str) -> tuple[list[str], bool]:
    """And whether the file does nothing but import and define."""
    try:
        statements = ast.parse(_source(path, revision)).body
    except (SyntaxError, ValueError):
        return [], False
    names: list[str] = []
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            names += _imported(statement)
        elif not _only_defines(statement):
            return names, False
    return names, True


def _imported(statement: ast.Import | ast.ImportFrom) -> Iterator[str]:
    if isinstance(statement, ast.Import):
        yield from (alias.name for alias in statement.names)
    elif statement.module and not statement.level:
        yield statement.module


def _only_defines(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign):
        plain = all(isinstance(target, ast.Name) for target in statement.targets)
        return plain and not any(isinstance(node, ast.Call) for node in ast.walk(statement.value))
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or isinstance(statement, _DEFINITIONS)
