"""The harness's end of a worker: starts it, keeps the end of its output, and stops it at its time limit."""

import os
import selectors
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct

from gpumatrix.machine.paths import PACKAGE
from gpumatrix.worker.channel import Channel

WORKER = PACKAGE / "worker"
OUTPUT_KEPT = 16_000
SECONDS_TO_DIE = 10

# Given the lifeline and the output, it starts a worker on them; it returns the process if that is our own child.
Launch = Callable[[int, int], subprocess.Popen[bytes] | None]


class Interrupted(Exception):
    """The run is stopping, so the cell has no outcome."""


class Ended(Struct, frozen=True):
    answer: Any  # what it said; or its exit code, which is None past the time limit
    output: str


def new_interpreter(python: str, variables: Mapping[str, str], cwd: str) -> Launch:
    def launch(lifeline: int, output: int) -> subprocess.Popen[bytes]:
        command = [python, str(WORKER / "__main__.py")]
        # In a session of its own, out of reach of the terminal's Ctrl-C.
        return subprocess.Popen(
            command, stdin=lifeline, stdout=output, stderr=output, env=variables, cwd=cwd, start_new_session=True
        )

    return launch


class Worker:
    def __init__(self, launch: Launch, task: Mapping[str, object], stopping: threading.Event) -> None:
        self.is_alive = True
        self._stopping = stopping
        self._said = self._tail = b""
        self._lifeline, far_lifeline = socket.socketpair()
        requests, far_requests = socket.socketpair()
        self.requests = Channel(requests)
        self._output, far_output = os.pipe()
        self._process: subprocess.Popen[bytes] | None = None
        try:
            with far_lifeline, far_requests, open(far_output, "wb"):
                self._process = launch(far_lifeline.fileno(), far_output)
                with suppress(OSError):  # it died at once; its output says why
                    Channel(self._lifeline).send(task, [far_requests.fileno()])
        except BaseException:
            self.close()
            raise

    def wait(self, limit: float) -> Ended:
        """Until it answers a request or ends."""
        self._tail = b""
        deadline = time.monotonic() + limit
        with selectors.DefaultSelector() as selector:
            for source in (self._output, self._lifeline, self.requests.socket):
                selector.register(source, selectors.EVENT_READ)
            while self.is_alive and time.monotonic() < deadline and not self._stopping.is_set():
                for key, _ in selector.select(0.1):
                    if key.fileobj is self.requests.socket:
                        with suppress(EOFError, OSError):
                            return Ended(self.requests.receive()[0], self._last_output())
                        selector.unregister(key.fileobj)
                    elif not self._read(key.fd):
                        selector.unregister(key.fileobj)
        timed_out = self.is_alive
        output = self._last_output()
        exit_code = self.close()
        if self._stopping.is_set():
            raise Interrupted
        return Ended(None if timed_out and exit_code == -signal.SIGKILL else exit_code, output)

    def close(self) -> int:
        """Ends its whole process tree, and gives its exit code."""
        if self._lifeline.fileno() >= 0:
            with suppress(OSError):
                self._lifeline.shutdown(socket.SHUT_WR)
                while self.is_alive and _is_readable(self._lifeline.fileno(), SECONDS_TO_DIE):
                    self._read(self._lifeline.fileno())
            if len(said := self._said.split()) == 1:  # the case killed its supervisor
                with suppress(OSError):
                    os.killpg(int(said[0]), signal.SIGKILL)
            self.is_alive = False
            self._lifeline.close()
            self.requests.close()
            os.close(self._output)
            if self._process:
                self._process.kill()
                self._process.wait()
        return int(said[1]) if len(said := self._said.split()) > 1 else -signal.SIGKILL

    def _read(self, descriptor: int) -> bool:
        chunk = b""
        with suppress(ConnectionError):
            chunk = os.read(descriptor, 1 << 20)
        if descriptor == self._output:
            self._tail = (self._tail + chunk)[-OUTPUT_KEPT:]
        else:
            self._said += chunk
            self.is_alive = bool(chunk) and self._said.count(b"\n") < 2
        return bool(chunk)

    def _last_output(self) -> str:
        if _is_readable(self._output, 0):
            self._read(self._output)  # a pipe holds no more than one read takes
        return self._tail.decode(errors="replace")


def _is_readable(descriptor: int, patience: float) -> bool:
    with selectors.PollSelector() as selector:
        selector.register(descriptor, selectors.EVENT_READ)
        return bool(selector.select(patience))
