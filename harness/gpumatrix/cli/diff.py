from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from gpumatrix.model.errors import UsageError


class Format(StrEnum):
    TERMINAL = "terminal"
    MARKDOWN = "markdown"
    JSON = "json"


def diff(
    old: Annotated[Path, Argument(help="The earlier results.")],
    new: Annotated[Path, Argument(help="The later results.")],
    form: Annotated[Format, Option("--format", case_sensitive=False, help="What to make.")] = Format.TERMINAL,
    output: Annotated[Path | None, Option(metavar="PATH", help="Write it there, and print the summary too.")] = None,
    as_json: Annotated[bool, Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Show what broke, was fixed or was not run between two results folders.

    Exit 1: a confirmed change from pass to failure. 3: none, but NEW is incomplete.
    """
    from gpumatrix.report.changes import Comparison, changes_json, changes_markdown, changes_text, print_changes
    from gpumatrix.results.diff import compare, exit_code
    from gpumatrix.results.merge import merge
    from gpumatrix.results.receipts import account_of, read_receipts
    from gpumatrix.results.store import read_cells

    cells = merge(record for record in read_cells([new]) if not record.spare)
    account = account_of(read_receipts([new]))
    comparison = Comparison(compare(read_cells([old]), cells, lists_missing=not account.frozen), cells, account)
    form = Format.JSON if as_json else form
    text = {Format.TERMINAL: changes_text, Format.MARKDOWN: changes_markdown, Format.JSON: changes_json}[form](
        comparison
    )
    if output:
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            output.write_text(text, "utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {output}: {error.strerror}") from None
    if form is Format.TERMINAL or (output and not as_json):
        print_changes(comparison)
    else:
        print(text, end="")
    raise Exit(exit_code(cells, account, comparison.diff))
