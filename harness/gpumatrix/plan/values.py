"""One axis's values as users write them -> pins."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from gpumatrix.model.errors import CannotRun, UsageError, did_you_mean
from gpumatrix.model.job import Pin, Source
from gpumatrix.model.names import version
from gpumatrix.plan.releases import Catalog, Listing, Release

WORDS = ("absent", "host", "latest", "nightly")


class Range(Struct, frozen=True, forbid_unknown_fields=True):
    range: str = ""
    pick: Literal["all", "minor"] = "all"
    last: Annotated[int, Meta(ge=1)] | None = None


Value = Pin | Range


def parse_value(name: str, text: str, base: Path, *, short_is_minor: bool) -> Value:
    """With `short_is_minor`, "2.4" is the last patch of 2.4; in a requirement it is 2.4.0, as it is for pip."""
    text = text.strip()
    word = text.lower().removeprefix("==").strip()
    if word == "latest":
        return Range(last=1)
    if word in WORDS:
        if word == "nightly" and name != "torch":
            raise UsageError(f"only torch has nightly builds; give {name} a git URL with its main branch")
        return Pin(name, word, Source(word))
    if number := version(word):
        is_short = short_is_minor and str(number).count(".") == 1 and not (number.is_prerelease or number.local)
        return Range(f"=={number}.*", last=1) if is_short else Pin(name, str(number))
    if word[:1] in tuple("<>!~") or word.endswith(".*"):
        bounds(specifier := word if word[0] in "<>!~" else f"=={word}")
        return Range(specifier)
    if where := location(text, base):
        return Pin(name, where, Source.URL)
    raise UsageError(f"{text!r} is not a version, a range, a URL or an existing path.{did_you_mean(word, WORDS)}")


def location(text: str, base: Path) -> str | None:
    if "://" in text:
        return text
    path = base / os.path.expanduser(text)
    looks_like_path = text.startswith((".", "~")) or "/" in text or text.endswith((".whl", ".tar.gz", ".zip"))
    return path.resolve().as_uri() if looks_like_path and os.path.exists(path) else None


def bounds(text: str) -> SpecifierSet:
    try:
        return SpecifierSet(text)
    except InvalidSpecifier:
        raise UsageError(f'{text!r} is not a range of versions; write it as ">=4.36,<4.50"') from None


def expand(name: str, values: Iterable[Value], catalog: Catalog, known_names: Iterable[str]) -> list[Pin]:
    pins: dict[str, Pin] = {}
    for value in values:
        if isinstance(value, Range):
            releases = _in_range(name, value, _known(name, catalog.listing(name), known_names))
            pins |= {release.version: Pin(name, release.version, released=release.date) for release in releases}
        else:
            pin = _dated(value, catalog, known_names) if value.source is Source.RELEASE else value
            pins[pin.value] = pin
    return list(pins.values())


def check_exists(name: str, catalog: Catalog, known_names: Iterable[str]) -> None:
    with suppress(CannotRun):
        _known(name, catalog.listing(name, lambda cached: cached.releases), known_names)


def _dated(pin: Pin, catalog: Catalog, known_names: Iterable[str]) -> Pin:
    public = pin.value.partition("+")[0]  # torch's 2.4.1+cu118 came out with 2.4.1
    with suppress(CannotRun):  # the lock meets the same trouble, and each cell is then recorded as aborted
        listing = _known(pin.name, catalog.listing(pin.name, lambda cached: cached.exactly(public)), known_names)
        if release := listing.exactly(public):
            return replace(
                pin, value=pin.value if "+" in pin.value + release.version else release.version, released=release.date
            )
    return pin


def _known(name: str, listing: Listing, known_names: Iterable[str]) -> Listing:
    if not listing.releases:
        raise UsageError(f"the package index has no package {name!r}.{did_you_mean(name, set(known_names) - {name})}")
    return listing


def _in_range(name: str, wanted: Range, listing: Listing) -> list[Release]:
    releases = listing.offered(bounds(wanted.range))
    if not releases:
        span = f"{listing.releases[0].version} to {listing.releases[-1].version}"
        raise UsageError(f"no release of {name} is in the range {wanted.range!r}; it has {span}")
    if wanted.pick == "minor":
        releases = list({Version(release.version).release[:2]: release for release in releases}.values())
    return releases[-wanted.last :] if wanted.last else releases
