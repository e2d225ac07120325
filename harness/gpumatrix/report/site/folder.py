"""Writes the site's files. It replaces and removes only what an earlier build wrote."""

from collections.abc import Mapping
from pathlib import Path

from gpumatrix.model.errors import UsageError

LISTING = "data/files.txt"


def write_files(files: Mapping[str, str], folder: Path) -> None:
    listing = folder / LISTING
    earlier = set(listing.read_text("utf-8").splitlines()) if listing.is_file() else set()
    if taken := next((name for name in files if name not in earlier and (folder / name).exists()), None):
        raise UsageError(f"{folder / taken} is not from an earlier site and would be lost; give another --output")
    listing.parent.mkdir(parents=True, exist_ok=True)
    for name in earlier - set(files):
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
    # The listing goes first, so that an interrupted build can be repeated.
    for name, text in {LISTING: "".join(f"{name}\n" for name in files), **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, "utf-8")
