import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gpumatrix.cli.options import Json
from gpumatrix.model.errors import UsageError

Evidence = Annotated[
    list[Path] | None,
    Option("--results", metavar="DIR", help="Answer from these results. [default: the published ones]"),
]


def explain(
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A traceback, a log or a whole issue. [default: stdin]")
    ] = None,
    results: Evidence = None,
    as_json: Json = False,
) -> None:
    """Name the known cause of an error, and what to install instead."""
    from gpumatrix.advise.explain import explain as explain_text
    from gpumatrix.advise.knowledge import load_knowledge
    from gpumatrix.advise.text import explanation_text
    from gpumatrix.cli.output import print_json

    answer = explain_text(_read(None if str(file) == "-" else file), load_knowledge(results or ()))
    if as_json:
        print_json(answer)
    else:
        print(explanation_text(answer))


def _read(file: Path | None) -> str:
    from gpumatrix.advise.patterns import PASTE_LIMIT

    if file is None and sys.stdin.isatty():
        print("Paste the error and your versions, then press Ctrl-D.", file=sys.stderr)
    try:
        with file.open("rb") if file else sys.stdin.buffer as source:
            content = source.read(PASTE_LIMIT + 1)
    except OSError as error:
        raise UsageError(f"{file or 'stdin'}: {error.strerror}") from None
    if len(content) > PASTE_LIMIT:
        raise UsageError(
            f"{file or 'stdin'}: longer than {PASTE_LIMIT:,} bytes; pass the part with the error, as in "
            f"`tail -c {PASTE_LIMIT} LOG | gpumatrix explain`"
        )
    # PowerShell's `>` writes UTF-16.
    text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8", "replace")
    if not text.strip():
        raise UsageError(f"{file or 'stdin'}: there is nothing to explain; give a traceback, a log or an issue")
    return text
