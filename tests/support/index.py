"""A package index (PEP 691 and 700) and file server on 127.0.0.1."""

import base64
import hashlib
import json
import secrets
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from textwrap import dedent
from urllib.parse import quote, unquote

from support.wheels import wheel


class Index:
    """Set `status` to fail every request, `password` to demand one, `upload_times` to False to give none."""

    def __init__(self):
        self.status = None
        self.password = None
        self.stalled = None  # requests for paths that start so get no answer
        self.upload_times = True
        self.files = {}  # path under `root` -> bytes
        self.requests = []
        self._projects = defaultdict(list)
        self._prefix = f"/{secrets.token_hex(4)}/"  # uv caches by address, and ports come round again
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"index": self}))
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.root = f"http://127.0.0.1:{self._server.server_port}{self._prefix}"
        self.url = f"{self.root}simple/"

    def add(self, name, version, code="", *, date="2024-01-01", files=None, yanked=False, **metadata):
        """Publishes a wheel whose one module holds `code` and knows its `__version__`."""
        module = {f"{name.replace('-', '_')}/__init__.py": f"__version__ = {version!r}\n{dedent(code)}"}
        self.publish(name, *wheel(name, version, {**module, **(files or {})}, **metadata), date=date, yanked=yanked)

    def publish(self, name, filename, content, *, date="2024-01-01", yanked=False):
        self.files[f"files/{filename}"] = content
        self._projects[name].append(
            {
                "filename": filename,
                "url": f"../../files/{quote(filename)}",
                "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
                "size": len(content),
                "yanked": yanked,
                "upload-time": f"{date}T12:00:00Z",
            }
        )

    def close(self):
        self.stalled = None
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, authorization):
        path = unquote(path).removeprefix(self._prefix)
        self.requests.append(path)
        while self.stalled and path.startswith(self.stalled):
            time.sleep(0.02)
        given = base64.b64decode(authorization.removeprefix("Basic ")).decode().partition(":")[2]
        if self.status or (self.password and given != self.password):
            return self.status or 401, "text/plain", b""
        if path in self.files:
            return 200, "text/html" if path.endswith("/") else "application/octet-stream", self.files[path]
        name = path.removeprefix("simple/").strip("/")
        if name not in self._projects:
            return 404, "text/plain", b""
        hidden = () if self.upload_times else ("upload-time",)
        files = [{key: value for key, value in file.items() if key not in hidden} for file in self._projects[name]]
        page = {"meta": {"api-version": "1.0"}, "name": name, "files": files}
        return 200, "application/vnd.pypi.simple.v1+json", json.dumps(page).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        status, content_type, body = self.index.answer(self.path, self.headers.get("Authorization", ""))
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-cache")
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass
