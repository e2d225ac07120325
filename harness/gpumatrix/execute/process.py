"""Starts a worker, keeps the end of its output, and stops it at its time limit."""

import os
import selectors
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from gpumatrix.machine.paths import PACKAGE

WORKER = PACKAGE / "worker"
OUTPUT_KEPT = 16_000
SECONDS_TO_DIE = 10


class Interrupted(Exception):
    """The run is stopping, so the cell has no outcome."""


class Ended(msgspec.Struct, frozen=True):
    exit_code: int | None  # None past the time limit
    output: str


def run_worker(
    python: str, task: Mapping[str, object], variables: Mapping[str, str], limit: float, stopping: threading.Event
) -> Ended:
    line, far_end = socket.socketpair()
    with line:
        with far_end:
            # In a session of its own, out of reach of the terminal's Ctrl-C. It ends when `line` closes.
            worker = subprocess.Popen(
                [python, str(WORKER / "__main__.py")],
                stdin=far_end.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=variables,
                cwd=str(task["cwd"]),
                start_new_session=True,
            )
        with worker:
            assert worker.stdout
            try:
                with suppress(OSError):  # it died at once; its output says why
                    line.sendall(msgspec.json.encode(task) + b"\n")
                return _watch(line, worker.stdout.fileno(), time.monotonic() + limit, stopping)
            finally:
                worker.kill()


def _watch(line: socket.socket, output: int, deadline: float, stopping: threading.Event) -> Ended:
    said, tail = b"", b""
    ended_by_us = False
    with selectors.DefaultSelector() as selector:
        selector.register(line, selectors.EVENT_READ)
        selector.register(output, selectors.EVENT_READ)
        while selector.get_map():
            is_alive = line in selector.get_map()
            if time.monotonic() > deadline or (stopping.is_set() and not ended_by_us):
                if ended_by_us or not is_alive:
                    break
                ended_by_us, deadline = True, time.monotonic() + SECONDS_TO_DIE
                with suppress(OSError):
                    line.shutdown(socket.SHUT_WR)
            ready = selector.select(0.1 if is_alive else 0)
            if not ready and not is_alive:
                break
            for key, _ in ready:
                chunk = _read(key.fd)
                if not chunk:
                    selector.unregister(key.fileobj)
                elif key.fileobj is line:
                    said += chunk
                else:
                    tail = (tail + chunk)[-OUTPUT_KEPT:]
    cell, exit_code = [*map(int, said.split()), None, None][:2]
    if cell and exit_code is None:  # the case killed its supervisor
        with suppress(OSError):
            os.killpg(cell, signal.SIGKILL)
    if stopping.is_set():
        raise Interrupted
    timed_out = ended_by_us and exit_code in (None, -signal.SIGKILL)
    return Ended(
        None if timed_out else -signal.SIGKILL if exit_code is None else exit_code, tail.decode(errors="replace")
    )


def _read(descriptor: int) -> bytes:
    with suppress(ConnectionError):
        return os.read(descriptor, 1 << 20)
    return b""
