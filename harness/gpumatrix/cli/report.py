import io
import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gpumatrix.cli.options import ResultsToRead
from gpumatrix.model.errors import UsageError

if TYPE_CHECKING:
    from gpumatrix.model.cell import Cell


class Format(StrEnum):
    TERMINAL = "terminal"
    MARKDOWN = "markdown"
    HTML = "html"
    CSV = "csv"
    JSON = "json"
    JUNIT = "junit"


def report(
    form: Annotated[Format, Option("--format", case_sensitive=False, help="What to make.")] = Format.TERMINAL,
    output: Annotated[
        Path | None, Option(metavar="PATH", help="A file, or for html a folder. [default: stdout]")
    ] = None,
    results: ResultsToRead = None,
    published: Annotated[bool, Option("--published", help="Read the results that ship with gpumatrix.")] = False,
    as_json: Annotated[bool, Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Make a table of stored results, or with --format html a static site."""
    from gpumatrix.cli.output import print_tables
    from gpumatrix.machine.paths import PUBLISHED
    from gpumatrix.results.load import load_cells

    form = Format.JSON if as_json else form
    if output is None and form is Format.HTML:
        raise UsageError("--format html makes a folder; name it with --output DIR")
    cells = load_cells(results or [], published=published)
    if output is None and form is Format.TERMINAL:
        print_tables(cells)
    elif output is None:
        sys.stdout.buffer.write(_render(cells, form).encode())
    else:
        try:
            if form is Format.HTML:
                _write_site(cells, [*(results or []), *([PUBLISHED] if published else [])], output)
            else:
                output.parent.mkdir(parents=True, exist_ok=True)
                output.write_text(_render(cells, form), "utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {output}: {error.strerror}") from None


def _write_site(cells: Sequence["Cell"], folders: Sequence[Path], output: Path) -> None:
    from gpumatrix.report.site.build import site_files
    from gpumatrix.report.site.folder import write_files
    from gpumatrix.results.releases import read_releases

    write_files(site_files(cells, read_releases(folders)), output)
    print(f"Open {(output / 'index.html').resolve().as_uri()}", file=sys.stderr)


def _render(cells: Sequence["Cell"], form: Format) -> str:
    match form:
        case Format.JSON:
            from gpumatrix.report.json import cells_object, to_json

            return to_json(cells_object(cells))
        case Format.JUNIT:
            from gpumatrix.report.junit import to_junit

            return to_junit(cells)
        case Format.CSV:
            from gpumatrix.report.csv import to_csv

            return to_csv(cells)
        case Format.MARKDOWN:
            from gpumatrix.report.markdown import to_markdown

            return to_markdown(cells)
        case _:
            from rich.console import Console

            from gpumatrix.report.terminal import print_results

            text = io.StringIO()
            print_results(cells, Console(file=text, color_system=None))
            return text.getvalue()
