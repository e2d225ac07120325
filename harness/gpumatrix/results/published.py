"""The results that ship: which records belong among them, and their files."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

import msgspec

from gpumatrix.model.cell import Cell
from gpumatrix.model.names import requirement
from gpumatrix.model.target import Target
from gpumatrix.model.words import NO_EVIDENCE
from gpumatrix.plan.grid import SETTINGS
from gpumatrix.plan.releases import Catalog
from gpumatrix.results.merge import merge
from gpumatrix.results.releases import FILE, Releases, is_final
from gpumatrix.results.store import encode


def publishable(records: Iterable[Cell], cases: Iterable[Target]) -> list[Cell]:
    """The newest evidence from the cases as they are written today."""
    today = {(case.name, case.source_hash) for case in cases}
    cells = merge(
        record
        for record in records
        if (record.target, record.source_hash) in today and record.verdict not in NO_EVIDENCE
    )
    # A new rule or a later day gives the same question another lock, whose answer replaces the old one's.
    newest = {_question(cell): cell.environment for cell in sorted(cells, key=lambda cell: cell.time)}
    return [cell for cell in cells if cell.environment == newest[_question(cell)]]


def _question(cell: Cell) -> Hashable:
    asked = tuple(sorted(cell.combination.items())), cell.added, cell.forced
    as_of = None if cell.as_of >= cell.time.date() else cell.as_of
    python = (cell.python or "").split(".")[:2]
    return cell.target, asked, as_of, cell.device, cell.platform, cell.cuda, *python


def list_releases(cells: Iterable[Cell], cases: Iterable[Target], catalog: Catalog) -> Releases:
    """Of every package that a range can be stated in."""
    axes = {name for cell in cells for name in cell.combination} - set(SETTINGS)
    own = {requirement(text).name for case in cases for text in case.dependencies}
    return {
        name: {
            release.version: release.date.isoformat() if release.date else None
            for release in catalog.listing(name).releases
            if is_final(release.version) and not release.yanked
        }
        for name in sorted(axes | own)
    }


def data_files(cells: Sequence[Cell], releases: Releases) -> dict[str, bytes]:
    """A file for each case, with a line for each cell, so that a refresh shows as a small difference."""
    lines = defaultdict(list)
    for cell in cells:
        lines[f"{cell.target}.jsonl"].append(encode(cell))
    listed = msgspec.json.format(msgspec.json.encode(releases), indent=1) + b"\n"
    return {**{name: b"".join(its) for name, its in lines.items()}, FILE: listed}
