"""The files that an index, a page of links or a folder lists. Slow to import, so imported where it is needed."""

import datetime
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from msgspec import Struct
from packaging.tags import Tag, parse_tag, platform_tags
from packaging.utils import canonicalize_name
from pypi_simple import (
    ACCEPT_JSON_PREFERRED,
    PYPI_SIMPLE_ENDPOINT,
    DistributionPackage,
    Link,
    ProjectPage,
    RepositoryPage,
    UnsupportedContentTypeError,
)

from gpumatrix.machine.elsewhere import wheel_tags
from gpumatrix.machine.indexes import Index, IndexSettings
from gpumatrix.machine.web import fetch, unreachable
from gpumatrix.model.names import version_order


class File(Struct, frozen=True):
    name: str
    version: str
    url: str
    date: datetime.date | None
    yanked: bool
    size: int | None


def files_of(package: str, index: Index, settings: IndexSettings) -> list[File]:
    base = index.url or PYPI_SIMPLE_ENDPOINT
    url = base if index.flat else f"{base.rstrip('/')}/{package}/"
    try:
        files = _local(package, url) if url.startswith("file:") else _remote(package, url, index, settings)
    except (OSError, ValueError, UnsupportedContentTypeError) as error:
        raise unreachable(url, f"its answer could not be read: {type(error).__name__}") from None
    return [
        File(
            file.filename,
            file.version,
            file.url,
            file.upload_time.date() if file.upload_time else None,
            file.is_yanked,
            file.size,
        )
        for file in files
        if file.version and file.package_type in ("wheel", "sdist") and canonicalize_name(file.project or "") == package
    ]


def best_wheel(files: Iterable[File], python: str) -> File | None:
    """The newest that this version of Python takes, and of those the one that an installer would choose."""
    tags = wheel_tags(python)
    fitting = [(file, fit) for file in files if (fit := how_fitting(file.name, tags))]
    return max(fitting, key=lambda one: (version_order(one[0].version), one[1]))[0] if fitting else None


def how_fitting(filename: str, tags: list[Tag]) -> int:
    """Higher is better; 0 for what does not fit or is no wheel."""
    if not filename.endswith(".whl"):
        return 0
    own = parse_tag("-".join(filename.removesuffix(".whl").split("-")[-3:]))
    return max((rank for rank, tag in enumerate(reversed(tags), 1) if tag in own), default=0)


def runs_here(filename: str) -> bool:
    platforms = filename.removesuffix(".whl").rpartition("-")[2].split(".")
    return filename.endswith(".whl") and not _platforms().isdisjoint(platforms)


@cache
def _platforms() -> frozenset[str]:
    return frozenset({"any", *platform_tags()})


def _remote(package: str, url: str, index: Index, settings: IndexSettings) -> list[DistributionPackage]:
    response = fetch(url, settings, index=index, accept=ACCEPT_JSON_PREFERRED)
    if response is None:
        return []
    if "json" in response.headers.get("content-type", ""):
        return ProjectPage.from_response(response, package).packages
    return _from_links(package, RepositoryPage.from_html(response.content, response.url).links)


def _local(package: str, url: str) -> list[DistributionPackage]:
    path = Path(url2pathname(urlsplit(url).path))
    page = path / "index.html" if path.is_dir() else path
    if page.is_file():
        return _from_links(package, RepositoryPage.from_html(page.read_bytes(), page.as_uri()).links)
    return _from_links(package, [Link(file.name, file.as_uri(), {}) for file in path.glob("*")])


def _from_links(package: str, links: list[Link]) -> list[DistributionPackage]:
    files = [DistributionPackage.from_link(link, package) for link in links]
    for file, link in zip(files, links, strict=True):
        if uploaded := link.get_str_attrib("data-upload-time"):  # in no PEP, but uv reads it
            file.upload_time = datetime.datetime.fromisoformat(uploaded)
    return files
