"""A user's script and the way it failed -> the text of a case."""

import ast
import io
import json
import re
import tokenize
from collections.abc import Sequence

from gpumatrix.bisect.outcomes import generalised
from gpumatrix.model.cell import Cell
from gpumatrix.model.errors import UsageError
from gpumatrix.model.target import Signature, Target
from gpumatrix.model.words import Category, Kind

SIGNATURE_LENGTH = 110
TELLING_WORDS = 5  # a message with fewer could come from anywhere
_GENERIC = re.compile(
    "The size of tensor|shapes cannot be multiplied|invalid for input of size|values to unpack|'NoneType'"
)
_HEADER = re.compile(r"(?ims)\A#!.*?\n|^#\s*///\s*script\s*$.*?^#\s*///[ \t]*(\n|\Z)")
_FRAME = re.compile(r'(?m)^  File "(\w+/[^"]+)", line \d+, in (\S+)')


def signature_of(cell: Cell) -> Signature:
    """From the last line of the error's own text; a wrapper such as "Failed to import" comes before it."""
    kind, _, message = (cell.error or "").partition(": ")
    lines = re.split(r"(?m)^assert ", message)[0].strip().splitlines()
    if not lines:
        raise UsageError(
            f"{kind} has no message to take a signature from; give it one, as in: assert ok, 'what is wrong'"
        )
    text = f"{kind}: *{lines[-1]}" if lines[0].endswith(":") and len(lines) > 1 else f"{kind}: {lines[0]}"
    pattern = re.sub(r" \(\*\)$", "", generalised(text))[:SIGNATURE_LENGTH].rstrip(" *")
    frames = library_frames(cell)
    is_generic = len(re.findall(r"[A-Za-z]\w+", pattern)) < TELLING_WORDS or _GENERIC.search(pattern)
    return Signature(pattern, frames[-1] if frames and is_generic else None)


def library_frames(cell: Cell) -> list[str]:
    """In installed packages, outermost first. Those of torch's own are where many errors end, not where they begin."""
    frames = [f"{file}:{function}" for file, function in _FRAME.findall(cell.traceback or "")]
    installed = [frame for frame in frames if frame.partition("/")[0].replace("_", "-") in cell.packages]
    return [frame for frame in installed if not frame.startswith("torch/")] or installed


def header_of(target: Target, dependencies: Sequence[str], cell: Cell, report: str, kind: Kind) -> str:
    signature = signature_of(cell)
    entry = _toml(signature.message)
    lines = [
        "/// script",
        *([f"requires-python = {_toml(target.requires_python)}"] if target.requires_python else []),
        f"dependencies = {_toml(dependencies)}",
        "",
        "[tool.gpumatrix]",
        f"report = {_toml(report)}",
        f"kind = {_toml(kind)}",
        f"category = {_toml(cell.category or Category.OTHER)}",
        f"signatures = [{f'{{ message = {entry}, frame = {_toml(signature.frame)} }}' if signature.frame else entry}]",
        "///",
    ]
    return "".join(f"# {line}".rstrip() + "\n" for line in lines)


def body_of(source: str, target: Target, name: str, arguments: Sequence[str]) -> str:
    """A script becomes the body of one test, so that a failing import is that test's failure too."""
    source = _HEADER.sub("", source).strip("\n") + "\n"
    if not target.is_script:
        return source
    tree = ast.parse(source)
    lines = dict(enumerate(source.split("\n")[:-1], 1))
    in_strings = _lines_inside_strings(source)
    top = []
    for node in tree.body:
        own = range(node.lineno, (node.end_lineno or node.lineno) + 1)
        if _stays_at_top(node, tree):
            top.append("\n".join(lines.pop(number) for number in own))
        elif isinstance(node, ast.If) and _is_main_guard(node):
            del lines[node.lineno]
            indent = lines[node.body[0].lineno][: node.body[0].col_offset]
            lines |= {number: lines[number].removeprefix(indent) for number in own[1:] if number not in in_strings}
    fixtures, before, after = _surroundings(tree, [target.name, *arguments])
    depth = "    " * (2 if after else 1)
    inner = [depth + line if line.strip() and number not in in_strings else line for number, line in lines.items()]
    body = [*(f"    {line}" for line in before), "\n".join(inner).strip("\n"), *(f"    {line}" for line in after)]
    return "\n\n".join(top) + "\n" * bool(top) + f"\n\ndef test_{name}({fixtures}):\n" + "\n".join(body) + "\n"


def _stays_at_top(node: ast.stmt, tree: ast.Module) -> bool:
    if isinstance(node, ast.ImportFrom):
        return node.module == "__future__" or node.names[0].name == "*"
    return node is tree.body[0] and ast.get_docstring(tree) is not None


def _is_main_guard(node: ast.If) -> bool:
    is_block = node.body[0].lineno > node.lineno and not node.orelse
    return is_block and ast.unparse(node.test) in ("__name__ == '__main__'", "'__main__' == __name__")


def _surroundings(tree: ast.Module, argv: list[str]) -> tuple[str, list[str], list[str]]:
    """The fixtures, and the lines before and after, that give the script inside a test what it had on its own."""
    nodes = list(ast.walk(tree))
    words = {getattr(node, field, None) for node in nodes for field in ("id", "attr")}
    shared = sorted({name for node in nodes if isinstance(node, ast.Global) for name in node.names})
    reads_arguments = bool(words & {"argv", "parse_args", "parse_known_args"}) or len(argv) > 1
    before = [f"global {', '.join(shared)}"] if shared else []
    before += [f'monkeypatch.setattr("sys.argv", {_toml(argv)})'] if reads_arguments else []
    exits = bool(words & {"exit", "quit", "SystemExit"})
    after = ["except SystemExit as ended:", "    if ended.code:", "        raise"] if exits else []
    return "monkeypatch" * reads_arguments, before + ["try:"] * exits, after


def _lines_inside_strings(source: str) -> set[int]:
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    return {number for token in tokens for number in range(token.start[0] + 1, token.end[0] + 1)}


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
