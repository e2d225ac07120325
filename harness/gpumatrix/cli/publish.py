from pathlib import Path
from typing import Annotated

from typer import Option

from gpumatrix.cli.options import ResultsToRead
from gpumatrix.model.errors import UsageError


def publish(
    results: ResultsToRead = None,
    output: Annotated[Path, Option(metavar="DIR", help="The published results, to be updated.")] = Path("results"),
) -> None:
    """Merge local results of the corpus into the published ones."""
    from gpumatrix.machine.indexes import read_index_settings
    from gpumatrix.machine.paths import LOCAL_RESULTS, write_atomically
    from gpumatrix.plan.releases import Catalog
    from gpumatrix.plan.targets import corpus
    from gpumatrix.report.published import MARK, readme
    from gpumatrix.report.wording import tally
    from gpumatrix.results.published import data_files, list_releases, publishable
    from gpumatrix.results.store import read_cells

    page = output / "README.md"
    # Files there get replaced and removed.
    if (
        output.exists()
        and any(output.iterdir())
        and not (page.is_file() and page.read_bytes().startswith(MARK.encode()))
    ):
        raise UsageError(f"{output} holds files that `gpumatrix publish` did not write; choose another --output")
    cases = corpus()
    earlier = sorted(output.glob("*.jsonl"))
    published = list(read_cells(earlier))
    cells = publishable([*published, *read_cells(results or [LOCAL_RESULTS])], cases)
    if not cells:
        raise UsageError("these results hold no verdict of today's cases; `gpumatrix run --matrix full` makes some")
    releases = list_releases(cells, cases, Catalog(read_index_settings()))
    files = {page.name: readme(cells, cases, releases).encode(), **data_files(cells, releases)}
    for name, content in files.items():
        write_atomically(output / name, content)
        (output / name).chmod(0o644)
    for path in earlier:
        if path.name not in files:
            path.unlink()
    print(f"{page}: {tally(cells)}")
    if outdated := sorted({cell.target for cell in published} - {cell.target for cell in cells}):
        print(f"Dropped, since they were changed or removed and have not run again: {', '.join(outdated)}")
