"""Whether a file holds tests or is a script. Either one run as the other would pass without doing its work."""

import ast
from pathlib import Path

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def is_named_as_tests(path: Path) -> bool:
    return path.stem.startswith("test_") or path.stem.endswith("_test")


def holds_tests(tree: ast.Module, path: Path) -> bool:
    statements = _top_level(tree)
    nodes = list(ast.walk(tree))
    used = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    if any(isinstance(node, ast.ClassDef) and _is_test_class(node, path, used) for node in statements):
        return True
    if (
        is_named_as_tests(path)
        and not any(map(_does_work, statements))
        and any(_awaits_pytest(one, used) for one in statements)
    ):
        return True
    imported = {
        alias.asname or alias.name for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names
    }
    if is_named_as_tests(path) and any(name.startswith(("test_", "Test")) for name in imported - used):
        return True
    functions = [node for node in statements if isinstance(node, _Function) and node.name.startswith("test")]
    # A training script has a test(model, loader) of its own, which it may or may not call.
    if any(map(_is_main_guard, statements)) and "pytest" not in used:
        functions = [one for one in functions if one.name.startswith("test_")]
        functions = [one for one in functions if is_named_as_tests(path) or not _needs_arguments(one)]
    return any(
        one.name not in used or (is_named_as_tests(path) and one.name != "test" and not _needs_arguments(one))
        for one in functions
    )


def _top_level(node: ast.AST) -> list[ast.AST]:
    """Statements at module level, those under `if`, `try` and `with` among them."""
    children = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.stmt | ast.ExceptHandler)]
    blocks = [child for child in children if not isinstance(child, _Function | ast.ClassDef)]
    return [*children, *(inner for block in blocks for inner in _top_level(block))]


def _is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "'__main__'" in ast.unparse(node.test)


def _does_work(node: ast.AST) -> bool:
    is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    return is_call or isinstance(node, ast.Assert | ast.Raise) or _is_main_guard(node)


def _awaits_pytest(node: ast.AST, used: set[str]) -> bool:
    """Tests that are made, brought in by a star, or named as the project's `python_functions` says."""
    if isinstance(node, ast.Assign):
        names = [ast.unparse(target) for target in node.targets]
        return any(name.startswith(("test_", "Test", "globals()")) and name not in used for name in names)
    if isinstance(node, ast.ImportFrom):
        return node.names[0].name == "*"
    return isinstance(node, _Function | ast.ClassDef) and node.name not in used


def _needs_arguments(function: _Function) -> bool:
    required = function.args.args[: len(function.args.args) - len(function.args.defaults)]
    return not function.decorator_list and any(argument.arg not in ("device", "gpu") for argument in required)


def _is_test_class(node: ast.ClassDef, path: Path, used: set[str]) -> bool:
    bases = [ast.unparse(base) for base in node.bases]
    methods = [member.name for member in node.body if isinstance(member, _Function)]
    if any("TestCase" in base for base in bases):
        return True
    if "__init__" in methods:
        return False  # pytest collects no such class
    if is_named_as_tests(path) and any("Test" in base for base in bases):
        return True  # it inherits its tests
    may_be_test_case = is_named_as_tests(path) and bool(bases) and node.name not in used
    return (node.name.startswith("Test") or may_be_test_case) and any(name.startswith("test") for name in methods)
