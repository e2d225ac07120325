"""HTTP with uv's credentials and certificates. Slow to import, so imported where it is needed."""

import os
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from gpumatrix.machine.indexes import Index, IndexSettings
from gpumatrix.model.errors import CannotRun
from gpumatrix.model.words import Verdict


def fetch(
    url: str, settings: IndexSettings, *, index: Index | None = None, accept: str = "*/*"
) -> requests.Response | None:
    """The response, with its body still to be read; None if the server says that there is no such thing."""
    parts = urlsplit(url)
    if not parts.username and (index is None or index.password is None):
        index = _index_on_host_of(url, settings)
    if settings.offline:
        raise unreachable(url, "uv is set to work offline")
    insecure = {host.split("://")[-1] for host in settings.insecure_hosts}
    session = requests.Session()
    retries = Retry(
        total=int(os.environ.get("UV_HTTP_RETRIES", 3)),
        backoff_factor=0.2,
        status_forcelist=(429, 500, 502, 503, 504),
        raise_on_status=False,
        respect_retry_after_header=False,
    )
    session.mount(f"{parts.scheme}://", HTTPAdapter(max_retries=retries))
    try:
        response = session.get(
            url,
            headers={"Accept": accept},
            auth=(index.username or "", index.password) if index and index.password is not None else None,
            verify=False if insecure & {parts.hostname, f"{parts.hostname}:{parts.port}"} else settings.certificates,
            cert=settings.client_certificate,
            timeout=float(os.environ.get("UV_HTTP_TIMEOUT", 30)),
            stream=True,
        )
    except OSError as error:
        raise unreachable(url, type(error).__name__) from None
    if response.status_code == 404:
        return None
    if not response.ok:
        raise unreachable(url, f"it answered {response.status_code} {response.reason}")
    return response


def download(url: str, folder: Path, settings: IndexSettings) -> Path:
    parts = urlsplit(url)
    path = folder / Path(unquote(parts.path)).name
    if parts.scheme == "file":
        return Path(shutil.copyfile(unquote(parts.path), path))
    response = fetch(url, settings)
    if response is None:
        raise unreachable(url, "it answered 404")
    with response, path.open("wb") as file:
        file.writelines(response.iter_content(1 << 20))
    return path


def _index_on_host_of(url: str, settings: IndexSettings) -> Index | None:
    """An index's credentials also open the files on its host, and on no other."""
    for index in settings.indexes:
        own = urlsplit(index.url or "")
        if (own.scheme, own.hostname, own.port) == (urlsplit(url).scheme, urlsplit(url).hostname, urlsplit(url).port):
            if own.username:
                return Index(index.url, username=unquote(own.username), password=unquote(own.password or ""))
            if index.password is not None:
                return index
    return None


def unreachable(url: str, cause: str) -> CannotRun:
    return CannotRun(Verdict.ABORTED, f"could not reach {url} ({cause})")
