"""Records for tests of pure logic."""

from datetime import UTC, date, datetime, timedelta

from gpumatrix.model.cell import FORMAT, Cell
from gpumatrix.model.digest import digest
from gpumatrix.model.words import Verdict


def cell(verdict="pass", versions=None, *, minute=0, **fields):
    versions = {"torch": "2.4.1"} if versions is None else versions
    usual = {
        "format": FORMAT,
        "target": "example",
        "combination": versions,
        "packages": versions,
        "environment": digest(versions),
        "device": "cpu",
        "as_of": date(2024, 9, 11),
        "python": "3.11.9",
        "platform": "linux-x86_64",
        "time": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=minute),
        "source_hash": "0" * 20,
    }
    return Cell(**{**usual, **fields}, verdict=Verdict(verdict))
